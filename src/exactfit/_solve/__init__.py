"""What the searches of every family share: the ledger, the scheduler, blocks, batches and the rates of work."""
