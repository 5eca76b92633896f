#!/bin/sh
# Usage: check-packaging.sh BUNDLE
# Checks the systemd units, and that a bundle installs and runs without network access.
set -eu
archive=$(realpath "${1:?Specify the archive created by npm run bundle.}")
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT

(cd "$(dirname "$archive")" && sha256sum --check "$archive.sha256")
tar -xzf "$archive" -C "$temp_directory"
cd "$temp_directory"

for unit in hushrun-*/package/systemd/*.service; do
  systemd-analyze security --offline=true --threshold=30 "$unit" >rating
  tail -n 1 rating
done

env -i HOME="$temp_directory" PATH=/usr/sbin:/usr/bin:/sbin:/bin unshare --map-root-user --net sh -euc '
  ip link set lo up
  ip -brief address
  hushrun-*/install.sh prefix
  prefix/bin/hushrun demo
'

echo tampered >>"$(echo hushrun-*)/package/dist/hushrun.js"
if hushrun-*/install.sh corrupt-prefix 2>/dev/null || [ -e corrupt-prefix ]; then
  echo "A corrupt bundle was installed." >&2
  exit 1
fi
echo "All checks passed."
