#!/bin/sh
# Installs this bundle without network access: ./install.sh [PREFIX]
set -eu
umask 022

bundle_directory=$(dirname "$(readlink -f "$0")")
prefix=$(realpath -m "${1:-/usr/local}")
exit_with_error() {
  echo "$1" >&2
  exit 1
}

cd "$bundle_directory"
sha256sum --check --quiet SHA256SUMS || exit_with_error "The bundle is corrupt: a checksum does not match. Nothing was installed."
bin/hushrun --version >/dev/null && tools/chromium-headless-shell --version >/dev/null ||
  exit_with_error "The bundle does not run on this machine. It requires $(cat PLATFORM). Nothing was installed."
mkdir -p "$prefix/lib" "$prefix/bin" && [ -w "$prefix/lib" ] && [ -w "$prefix/bin" ] ||
  exit_with_error "Cannot write to $prefix. Use sudo, or specify another directory: $0 ~/.local"

# Each build has its own directory, so that a running daemon keeps its files until it restarts.
install_directory=$prefix/lib/hushrun-$(bin/hushrun --version)-$(sha256sum <SHA256SUMS | cut -c 1-8)
if [ ! -d "$install_directory" ]; then
  rm -rf "$install_directory.partial"
  cp -R . "$install_directory.partial"
  chmod -R a+rX "$install_directory.partial"
  mv "$install_directory.partial" "$install_directory"
fi
ln -sfn "$install_directory" "$prefix/lib/hushrun"
ln -sf "$prefix/lib/hushrun/bin/hushrun" "$prefix/bin/hushrun"
echo "Installed $prefix/bin/hushrun. Try: hushrun demo"
