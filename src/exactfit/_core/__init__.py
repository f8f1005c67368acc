"""What every solver shares: input checks, results, the stop flag, parallel dispatch, progress and the span."""
