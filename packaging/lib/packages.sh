# shellcheck shell=bash disable=SC2034 # missing_packages finds the lists by their names.
# The Debian packages that Minion needs, by purpose. Source this file, then call install_packages.

build_packages=(
  ca-certificates cmake dpkg-dev g++ git ninja-build patch python3 xz-utils
  libboost1.81-dev libboost-container1.81-dev libboost-json1.81-dev
  libboost-program-options1.81-dev
  libarchive-dev libcgroup-dev libexpected-dev libfmt-dev libssl-dev libyaml-dev
  libnghttp2-dev libnl-3-dev libnl-nf-3-dev libnl-route-3-dev libprotozero-dev
  libzookeeper-st-dev rapidjson-dev
  libacl1-dev libbz2-dev liblz4-dev liblzma-dev libzstd-dev nettle-dev zlib1g-dev
)
cluster_packages=(
  busybox-static ca-certificates curl docker.io etcd-server iproute2 iptables nftables openssl
  python3 redis-tools util-linux
)
test_packages=(libgmock-dev libgtest-dev)
e2e_packages=(
  debian-archive-keyring
  containernetworking-plugins e2fsprogs etcd-client python3-pytest python3-pytest-xdist python3-yaml
  python3-grpcio python3-kubernetes python3-websocket fish man-db mmdebstrap systemd zsh
)
# The server of the package "zookeeper", without its service and its graphical Java.
server_packages=(
  default-jre-headless docker-registry libzookeeper-java
  chromium chromium-driver prometheus
)
packaging_packages=(lintian)
fuzz_packages=(clang libclang-rt-dev)
vm_packages=(e2fsprogs mmdebstrap qemu-system-x86)
kubelet_packages=(containernetworking-plugins)
conformance_packages=(docker-registry dpkg-dev gcc libc6-dev mmdebstrap xz-utils)
bench_packages=(haproxy iperf3 runit s6 wrk)
lint_packages=(clang-format clang-tidy flake8 mypy python3 python3-pytest shellcheck)

# Prints the packages of the given groups that are not installed.
missing_packages() {
  local group package
  for group in "$@"; do
    local list="${group}_packages[@]"
    for package in "${!list}"; do
      # To install Debian's Docker, apt would remove another, such as docker-ce.
      [[ $package == docker.io ]] && command -v dockerd >/dev/null && continue
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
        echo "$package"
    done
  done | sort -u
}

# Debian starts and enables a daemon when it installs one. The local cluster runs daemons of its
# own, and a host-wide dockerd would rewrite the host's firewall, so new ones are left stopped.
install_without_daemons() (
  local policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod +x "$policy"
  fi
  local -A units=(
    [docker.io]='docker.service docker.socket' [etcd-server]=etcd.service
    [docker-registry]=docker-registry.service [prometheus]=prometheus.service
    [haproxy]=haproxy.service
  )
  local new_units=() package
  for package in "$@"; do
    read -r -a new_units <<<"${new_units[*]} ${units[$package]:-}"
  done
  if [[ " $* " == *' docker.io '* ]] && ! command -v containerd >/dev/null; then
    new_units+=(containerd.service)
  fi

  local apt=(apt-get -q -o DPkg::Lock::Timeout=600) output
  export DEBIAN_FRONTEND=noninteractive
  # One unreachable third-party source fails the update; the install says if that matters.
  if ! output=$("${apt[@]}" update 2>&1; "${apt[@]}" install -y --no-install-recommends "$@" 2>&1); then
    printf '%s\ncannot install the packages above; mend apt and try again\n' "$output" >&2
    exit 1
  fi
  if ((${#new_units[@]})) && command -v systemctl >/dev/null; then
    systemctl --quiet disable "${new_units[@]}" ||
      echo "could not disable ${new_units[*]}; they will start at the next boot" >&2
  fi
)

# install_packages GROUP...    where a group is the name of a list above, such as build
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian: install the equivalents of packaging/lib/packages.sh yourself." >&2
    return 0
  fi
  local missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    echo "Packages are missing. Run this as root, or first: sudo apt-get install ${missing[*]}" >&2
    return 1
  fi
  echo "Installing ${missing[*]}"
  install_without_daemons "${missing[@]}"
}
