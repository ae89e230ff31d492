"""Finds and loads the site file, which is optional, and chooses a cluster from it."""

from __future__ import annotations

import shutil

from sgate.model.errors import InputError
from sgate.model.site import BUILT_IN_CLUSTERS, ClusterSettings, Site
from sgate.model.suggestions import suggest
from sgate.site.location import find_site_file


def load_site() -> Site:
    """The settings in $SGATE_CONFIG or the user's config folder; without a file, the built-in clusters."""
    path = find_site_file()
    if path is None:
        return Site(clusters=dict(BUILT_IN_CLUSTERS))
    from sgate.site.settings import read_site_file  # slow to import

    return read_site_file(path.absolute())


def choose_cluster(site: Site, name: str | None) -> ClusterSettings:
    """The cluster of this name, else the site's default, else `slurm` if sbatch is found, else `local`."""
    name = name or site.default_cluster or ("slurm" if shutil.which("sbatch") else "local")
    if name not in site.clusters:
        where = site.path or "the site file (~/.config/sgate/config.yml)"
        fix = f"{suggest(name, site.clusters)} Others go in {where}."
        raise InputError(f"No cluster is named {name!r}. {fix}")
    return site.clusters[name]
