"""`ContainerPool`: the runner's record of the containers that it has started."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.protocol.layout import new_scratch_folder
from sgate.protocol.log_format import CONTAINER_TAG
from sgate.protocol.result import Cause, Failure
from sgate.protocol.spec import Spec
from sgate.runner.commands.launcher import Launcher
from sgate.runner.containers import leftovers
from sgate.runner.containers.spec import ContainerReply, ContainerSpec, Mount
from sgate.runner.failure import Failed
from sgate.runner.job_environment import Node
from sgate.runner.spawn.container import ContainerEntry
from sgate.runner.spawn.srun import srun_environment
from sgate.runner.workspace.paths import Paths

CLEANUP_S = 30


class ContainerPool:
    """A session's containers, one for each image and node. The first command that needs one starts it."""

    def __init__(self, spec: Spec, logins: dict[str, str], paths: Paths, launcher: Launcher) -> None:
        self.digests: dict[str, str] = {}  # by image
        self._spec = spec
        self._logins = logins
        self._paths = paths
        self._launcher = launcher
        self._folders: dict[str, str] = {}  # by image
        self._is_pyxis = bool(spec.container and spec.container.runtime == "pyxis")
        self._answers: dict[str, dict[str, ContainerReply]] = {}  # by image and node

    def entries(self, image: str, nodes: Sequence[Node]) -> dict[str, ContainerEntry]:
        """How to enter the image's container on each node. Raises `Failed` if one cannot be started."""
        answers = self._answers.setdefault(image, {})
        if missing := list({node.name: node for node in nodes if node.name not in answers}.values()):
            if self._is_pyxis and not any(answer.entry for answer in answers.values()):
                # Where enroot's data folder is shared, all nodes would unpack the image into the same place.
                answers.update(self._start(image, [first := missing.pop(0)]))
                missing = missing if answers[first.name].entry else []
            answers.update(self._start(image, missing) if missing else {})
        entries = {}
        for node in nodes:
            answer = answers[node.name]
            if not answer.entry:
                message = f"The image {image} could not be started on {node.name}: {answer.error}."
                cause = Cause.CONFIG if answer.fix else Cause.CONTAINER
                raise Failed(Failure(cause, CONTAINER_TAG, message, nodes=(node.name,), fix=answer.fix))
            entries[node.name] = answer.entry
        return entries

    def _start(self, image: str, nodes: list[Node]) -> dict[str, ContainerReply]:
        launcher, request = self._launcher, self._container_spec(image)
        running = launcher.start_node_task(
            CONTAINER_TAG, "keep_container", request, nodes, cleanup_s=CLEANUP_S
        )
        launcher.supervisor.containers.append(running)

        def settled() -> bool:
            """Whether each node has a container, or its task has ended, so that its error is in the log."""
            answers = enumerate(running.answers(ContainerReply))
            return all(rank in running.exit_codes or (answer and answer.entry) for rank, answer in answers)

        launcher.supervisor.wait(CONTAINER_TAG, settled)
        no_answer = ContainerReply(error="its holder ended")
        answers = [answer or no_answer for answer in running.answers(ContainerReply)]
        self.digests.update((image, answer.digest) for answer in answers if answer.digest)
        return {node.name: answer for node, answer in zip(nodes, answers)}

    def _container_spec(self, image: str) -> ContainerSpec:
        spec, allocation = self._spec, self._launcher.allocation
        own_mounts = [Mount(str(source), target) for source, target in self._paths.mounts.items()]
        of_job = leftovers.job_suffix(allocation.job_id) if allocation.has_srun else ""
        return ContainerSpec(
            runtime=spec.container.runtime if spec.container else None,
            args=spec.container.args if spec.container else (),
            image=image,
            name=f"sgate-{self._launcher.marker}{list(self._answers).index(image)}{of_job}",
            mounts=(*own_mounts, *map(self._mount, spec.work.mounts)),
            logins=self._logins,
            cache=str(self._paths.workdir.images),
            ulimits=spec.work.ulimits,
            accelerator=allocation.hardware.accelerator if allocation.nodes[0].devices else None,
            gpu_uuids={node.name: node.gpu_uuids for node in allocation.nodes},
            scratch=self._scratch_folder(image),
            srun_environment=srun_environment() if self._is_pyxis and allocation.has_srun else {},
            digest=self.digests.get(image),
        )

    def _scratch_folder(self, image: str) -> str | None:
        """The image's folder in scratch. It is beside the workspace's, which is copied from node to node."""
        if not (scratch := self._paths.scratch):
            return None
        return self._folders.setdefault(image, str(new_scratch_folder(str(scratch.top.parent))))

    def _mount(self, text: str) -> Mount:
        """Parses one of the job's `mounts`, SOURCE[:TARGET][:ro]."""
        source, *rest = text.split(":")
        read_only = rest[-1:] == ["ro"]
        target = rest[0] if rest and rest[0] not in ("", "ro", "rw") else None
        path = self._paths.workspace / source
        return Mount(str(path), target or self._paths.seen(path, image="any"), read_only)
