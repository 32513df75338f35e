"""The flag of every command that runs the trunks."""

from absl import flags


def define_weights_flag(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "weights",
        None,
        "A safetensors file of the trunk's pretrained weights. Without it, the file in "
        "$EASAL_JAX_DINOV2 or $EASAL_JAX_VGG16, or else the Hugging Face hub's, downloaded once.",
        flag_values=flag_values,
    )
