# shellcheck shell=bash disable=SC2034,SC2154
# scripts/demo on a cluster of its own.

namespace=default watched="" release=relayout gpu=nvidia.com/gpu
binary=${RELAYOUT_BINARY:-$root/build/relayout}

cluster() { "$root/scripts/cluster" "$@"; }
kubectl() { cluster run kubectl "$@"; }
helm() { cluster run helm "$@"; }
relayout() { cluster run "$binary" "$@"; }

# A cluster that runs another build, or has swept another manifest, is started afresh.
prepare() {
  local version images=$root/build/demo-images
  say "Building the images"
  "$root/scripts/image" "$images"
  local archives=("$images"/*.tar) versions=("$images/version")
  if [[ -n $engine ]]; then
    "$root/scripts/setup" "$engine"
    archives+=("$("$root/scripts/engine-image" "$engine")")
    versions+=("${archives[-1]}.version")
  fi
  version=$(cat "${versions[@]}" "$root/$manifest" | cksum)
  if cluster status && [[ $(kubectl get node node1 -o 'jsonpath={.metadata.annotations.demo}') == "$version" ]]; then
    say "The demo's cluster is running already"
    return
  fi
  say "Starting a one-node Kubernetes with eight pretend GPUs"
  cluster down
  cluster up
  cluster load "${archives[@]}"
  quietly kubectl annotate node node1 "demo=$version"
}

expose() {
  local address
  address=$(cluster forward "$namespace/demo:8000")
  cat <<END
The layout keeps serving. Ask it something:

$(curl_line "$address")

  scripts/cluster run build/relayout report demo --all   the whole report
  scripts/cluster run kubectl get slay,pods              look around
  scripts/cluster run build/relayout rerun demo          sweep again
  make demo-down                                         remove it all
END
}

remove() { cluster down; }
