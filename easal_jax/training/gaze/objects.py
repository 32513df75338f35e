"""The objects that the sentiment branch is given: a dataset's labelled ones, or proposals."""

from collections.abc import Callable
from pathlib import Path

from ml_collections import ConfigDict
from tqdm import tqdm

from _affect_jax.errors import InputError, name_some
from _affect_jax.running.parallel import ordered_map
from _affect_jax.text import counted
from easal_jax.base.parallel import default_workers
from easal_jax.datasets import Dataset, Record
from easal_jax.model.fusion import Scene
from easal_jax.model.parts import plan_parts
from easal_jax.model.trunks import TrunkConfig
from easal_jax.proposals import Proposal, make_scene, read_proposals
from easal_jax.proposals.proposal import labelled_proposals, lacks_sentiment
from easal_jax.proposals.scene import draw_scene, reduce_scene
from easal_jax.training.gaze.long_images import part_name


class Objects:
    """Those of one dataset.

    Attributes:
        proposals: The file that takes the place of the dataset's labels, if any.
    """

    def __init__(self, dataset: Dataset, section: ConfigDict, threshold: float) -> None:
        """`section` is a config's `data` or `test`, or one of its `more_data`."""
        self.proposals = None
        if section.proposals:
            files = {record.name: Path(str(record.image)) for record in dataset}
            self.proposals = read_proposals(section.proposals, files, threshold)

    @property
    def need_classifier(self) -> bool:
        return bool(self.proposals and self.proposals.unlabelled)

    def images_without(self, dataset: Dataset) -> list[str]:
        """The names of the images that have no object, for which the gate is shut."""
        if self.proposals:
            return [record.name for record in dataset if not self.proposals.count(record.name)]
        return [record.name for record in dataset if not record.objects]

    def check_coverage(self, dataset: Dataset, role: str, most: float) -> None:
        """Refuses proposals that pass over more than the share `most` of the images.

        A detector finds nothing in a few images. Many more were never shown to it.
        """
        if not self.proposals:
            return
        absent = [record.name for record in dataset if not self.proposals.covers(record.name)]
        if len(absent) > max(1, most * len(dataset)):
            images = counted(len(dataset), f"{role} image")
            raise InputError(
                f"{self.proposals.path}: has no entry for {len(absent):,} of the {images}: "
                f"{name_some(absent)}. Run `easal_jax propose` on all the dataset's folders; or, "
                "if these hold no objects, raise data.max_without_proposals"
            )

    def scenes(
        self,
        dataset: Dataset,
        trunk: TrunkConfig,
        label: Callable[[Record, list[Proposal]], list[Proposal]],
        progress: bool,
    ) -> dict[str, Scene]:
        """Each image's and part's, by name. `label` gives proposals the sentiments they lack."""

        def scenes_of(record: Record) -> dict[str, Scene]:
            if self.proposals:
                objects = self.proposals.for_record(record)
                objects = label(record, objects) if lacks_sentiment(objects) else objects
            else:
                objects = labelled_proposals(record)
            found = {record.name: make_scene(objects, record.shape, trunk.grid(record.shape))}
            if parts := plan_parts(trunk, record.shape):
                for index, drawn in enumerate(parts.cut_scene(draw_scene(objects, record.shape))):
                    found[part_name(record.name, index)] = reduce_scene(
                        drawn, trunk.grid(parts.size)
                    )
            return found

        made = ordered_map(scenes_of, dataset, default_workers())
        bar = tqdm(made, "objects", len(dataset), unit="image", disable=not progress, delay=2)
        return {name: scene for found in bar for name, scene in found.items()}
