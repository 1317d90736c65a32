# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts: goes to the top of the checkout and installs missing Debian packages.
# RETREAD_NO_INSTALL=1 stops it from installing anything.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

build_packages=(
    gcc libc6-dev meson ninja-build pkg-config python3-dev
    libdeflate-dev libdw-dev libelf-dev libiberty-dev liblzma-dev libncurses-dev libopencsd-dev
    libtraceevent-dev libzstd-dev libzydis-dev zlib1g-dev
)
test_packages=(binutils libcmocka-dev libipt-dev python3-pytest python3-pytest-xdist xz-utils zstd)
# The tests that need one of these skip without it.
optional_test_packages=(
    bolt-19 clang dwz g++ golang-go libdebuginfod1 lld llvm llvm-19 mold
    gcc-{aarch64,i686,powerpc64le,riscv64,s390x}-linux-gnu gcc-arm-linux-gnueabihf qemu-user
    libc6-dev-{arm64,armel,armhf,i386,ppc64el,riscv64,s390x}-cross libc6-{powerpc,ppc64}-cross
    chromium chromium-driver fonts-dejavu-core python3-selenium
    groff-base jq lcov libopencsd-bin time tmux zsh
)

say() {
    printf '%s\n' "$*" >&2
}

# Prints those of the given packages that are not installed.
missing_packages() {
    local package
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || echo "$package"
    done
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=600 \
        --no-install-recommends "$@" >/dev/null
}

can_install() {
    [[ -z ${RETREAD_NO_INSTALL:-} ]] && command -v apt-get >/dev/null
}

update_package_lists() {
    [[ -n ${package_lists_updated:-} ]] || apt_get update || say "Going on with the old package lists."
    package_lists_updated=1
}

need_packages() {
    local missing
    can_install || return 0
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    say "Installing with apt-get: ${missing[*]}"
    update_package_lists
    apt_get install --no-remove "${missing[@]}" || {
        say "Could not install them. Install them yourself, or set RETREAD_NO_INSTALL=1 to go on without."
        return 1
    }
}

# Like need_packages, but goes on without those that this system lacks or cannot install.
want_packages() {
    local missing package available=()
    can_install || return 0
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    update_package_lists
    for package in "${missing[@]}"; do
        [[ $(LC_ALL=C apt-cache policy "$package") != *'Candidate: '[0-9]* ]] || available+=("$package")
    done
    ((${#available[@]})) || return 0
    say "Installing with apt-get: ${available[*]}"
    apt_get install --no-remove "${available[@]}" && return
    # One conflict, as of the cross compilers with gcc-multilib, must not cost the others.
    for package in "${available[@]}"; do
        apt_get install --no-remove "$package" 2>/dev/null || say "Going on without $package."
    done
}

# configure DIRECTORY [MESON OPTIONS]: sets up a build directory, or brings its options up to date.
configure() {
    local directory=$1 again=() log
    shift
    [[ ! -f $directory/build.ninja ]] || again=(--reconfigure)
    log=$(meson setup "${again[@]}" "$@" "$directory" 2>&1) || {
        say "$log"
        say "On Debian and Ubuntu the build needs: ${build_packages[*]}"
        return 1
    }
}

# compile DIRECTORY [TARGETS]: shows progress on a terminal, and otherwise only the compiler's messages.
compile() {
    if [[ -t 1 ]]; then
        ninja -C "$@"
    else
        ninja -C "$@" | sed -E '/^(\[[0-9]+\/[0-9]+\] |ninja: (Entering|no work))/d'
        return "${PIPESTATUS[0]}"
    fi
}
