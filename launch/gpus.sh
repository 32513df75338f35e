#!/usr/bin/env bash
# Trains on one host, with a process for each GPU. See docs/clusters.md.
#
#   launch/gpus.sh 4 --flagfile=launch/finetune.flags
set -u

if [[ $# -lt 2 || ! $1 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: [PORT=29500] launch/gpus.sh GPUS TRAIN_FLAG..." >&2
  exit 2
fi
gpus=$1
shift

pids=()
trap 'signalled=1; kill -TERM $(jobs -p) 2>/dev/null' TERM INT
for ((gpu = 0; gpu < gpus; gpu++)); do
  easal_jax train "$@" --coordinator="127.0.0.1:${PORT:-29500}" --processes="$gpus" \
    --process_id="$gpu" --local_device="$gpu" &
  pids+=("$!")
done

highest=0
for pid in "${pids[@]}"; do
  signalled=1
  while ((signalled)); do # A signal cuts `wait` short, while the checkpoint is still to come.
    signalled=0
    wait "$pid"
    status=$?
  done
  ((status > highest)) && highest=$status
done
exit "$highest"
