#!/usr/bin/env bash
# Trains a fold in each job of an array, in RUNS/FOLD, over as many time limits as that takes.
# See docs/clusters.md.
#
#   sbatch launch/slurm.sbatch runs/easal --flagfile=launch/paper_emod.flags
#
#SBATCH --job-name=easal
#SBATCH --array=0-4
#SBATCH --nodes=1
# JAX gives task N of a node its GPU N, so each must see them all: no --gpus-per-task.
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=04:00:00
# Without "B:", the warning goes to the trainers and not to this script.
#SBATCH --signal=TERM@300
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=easal-%A_%a.log
set -u

if [[ $# -lt 2 || $1 == -* || -z ${SLURM_ARRAY_TASK_ID:-} ]]; then
  echo "usage: sbatch launch/slurm.sbatch RUNS TRAIN_FLAG..." >&2
  exit 2
fi
runs=$1
fold=$SLURM_ARRAY_TASK_ID
shift

export TQDM_MININTERVAL=${TQDM_MININTERVAL:-60} # Keeps the progress bar from filling the log.

# This script gets SIGTERM only when Slurm is ending the job, as on scancel. It then waits for the
# checkpoint, and leaves any requeueing to Slurm.
ending=0
trap 'ending=1' TERM

# Killing the others when the first exits with 75 would hide that status behind a signal's.
srun --kill-on-bad-exit=0 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  easal_jax train "$@" --cluster=slurm --config.data.fold="$fold" --workdir="$runs/$fold"
status=$?

if ((status == 75 && !ending)); then
  # One job's SLURM_JOB_ID is also the whole array's, so name the element.
  scontrol requeue "${SLURM_ARRAY_JOB_ID}_$fold"
fi
exit "$status"
