#!/usr/bin/env bash
# Trains on every host of a Cloud TPU slice. See docs/clusters.md.
#
#   launch/tpu.sh my-tpu europe-west4-b /mnt/nfs/affect-jax \
#     --flagfile=launch/finetune.flags
set -eu

if [[ $# -lt 4 || $1 == -* || $2 == -* || $3 == -* ]]; then
  echo "usage: launch/tpu.sh TPU ZONE FOLDER TRAIN_FLAG..." >&2
  exit 2
fi
tpu=$1 zone=$2 folder=$3
shift 3

# The hosts' shell reads the command again, so each word is quoted for it.
command="cd $(printf %q "$folder") && .venv/bin/easal_jax train$(printf ' %q' "$@") --cluster=auto"
exec gcloud compute tpus tpu-vm ssh "$tpu" --zone="$zone" --worker=all --command="$command"
