"""Objects that a detector or a user proposes: their files, and what the network takes of them."""

from typing import TYPE_CHECKING

from _affect_jax.lazy import lazy_exports

if TYPE_CHECKING:
    from easal_jax.proposals.proposal import Proposal as Proposal
    from easal_jax.proposals.proposing import propose_files as propose_files
    from easal_jax.proposals.reading import ProposalFile as ProposalFile
    from easal_jax.proposals.reading import read_proposals as read_proposals
    from easal_jax.proposals.scene import make_scene as make_scene

# Detectors keep scores down to 0.05, most of which are no objects.
DEFAULT_THRESHOLD = 0.5
OBJECTS_FILE = "objects.csv"
MASK_RCNN = "maskrcnn"
DETR = "facebook/detr-resnet-50"
DETECTOR_SIZE = 800  # The shorter side that both were trained for.

__getattr__ = lazy_exports(
    __name__,
    {
        "Proposal": "proposal",
        "ProposalFile": "reading",
        "make_scene": "scene",
        "propose_files": "proposing",
        "read_proposals": "reading",
    },
)
