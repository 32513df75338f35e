#!/usr/bin/env bash
# Runs `predict` or `affect` on one of SHARDS shares of a collection in each job of an array.
# See docs/clusters.md.
#
#   sbatch --array=1-16 launch/shards.sbatch 16 predict photos --out=maps
#
#SBATCH --job-name=easal-shard
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=04:00:00
#SBATCH --open-mode=append
#SBATCH --output=easal-shard-%A_%a.log
set -u

# The array's size cannot stand for SHARDS: `--array=3,7` does two of the 16 again.
if [[ $# -lt 3 || ! $1 =~ ^[1-9][0-9]*$ || -z ${SLURM_ARRAY_TASK_ID:-} ]]; then
  echo "usage: sbatch --array=1-SHARDS launch/shards.sbatch SHARDS predict|affect ARGUMENT..." >&2
  exit 2
fi
shards=$1
shift

export TQDM_MININTERVAL=${TQDM_MININTERVAL:-60} # Keeps the progress bar from filling the log.
exec easal_jax "$@" --shard="$SLURM_ARRAY_TASK_ID/$shards"
