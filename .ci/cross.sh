# What the scripts windows, macos, arm and wheel share. They run on x86-64 Debian, and need micromamba. What they make is
# kept in build/cross, so a second run compiles only what has changed.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
unset PYTHONPATH
tools=$PWD/build/cross/tools

# The build requirements as Windows has them, which include Zig.
requirements='import tomllib
for line in tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"]: print(line.split(";")[0])'
[ -d "$tools" ] || micromamba create -qy -p "$tools" -c conda-forge python=3.11 uv
"$tools/bin/python" -c "$requirements" | "$tools/bin/uv" pip install -q --python "$tools/bin/python" -r - build

# need_debian COMMAND PACKAGE...: as root, install the packages unless the command is there.
need_debian() {
    command -v "$1" >/dev/null || { apt-get update -qq && apt-get install -qqy --no-install-recommends "${@:2}"; }
}

# use_target CONDA_PLATFORM TRIPLE [PACKAGE...]: make $work, with the target's own Python in $python.
use_target() {
    work=$PWD/build/cross/$1 python=$PWD/build/cross/$1/python triple=$2
    [ -d "$python" ] || CONDA_OVERRIDE_WIN=10 CONDA_OVERRIDE_OSX=14 CONDA_OVERRIDE_GLIBC=2.28 \
        micromamba create -qy -p "$python" --platform "$1" -c conda-forge python=3.11 "${@:3}"
}

# install_for_target FOLDER REQUIREMENT...
install_for_target() {
    "$tools/bin/uv" pip install -q --python "$tools/bin/python" --python-platform "$triple" --only-binary :all: \
        --target "$@"
}

# build_wheel PLATFORM SUFFIX HEADERS [SETTING...]: make $wheel by setup.py. The settings are those of its build_ext.
build_wheel() {
    install_for_target "$work/numpy" numpy
    printf '%s\n' "[build]" "build_base = $work/build" \
        "[build_ext]" "include_dirs = $3:$work/numpy/numpy/_core/include" "${@:4}" >"$work/setup.cfg"
    rm -rf "$work/dist"
    DIST_EXTRA_CONFIG=$work/setup.cfg _PYTHON_HOST_PLATFORM=$1 SETUPTOOLS_EXT_SUFFIX=$2 \
        "$tools/bin/pyproject-build" --wheel --no-isolation --outdir "$work/dist" >"$work/build.log" 2>&1 ||
        { tail -n 50 "$work/build.log"; exit 1; }
    wheel=$(echo "$work"/dist/*.whl)
    echo "Built $wheel"
}
