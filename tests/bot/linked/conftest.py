from types import SimpleNamespace

import pytest

from tests.bot.linked.commits import ATTRIBUTES, Hosted, Sub
from tests.support.tools import require


@pytest.fixture(scope="package")
def hosted(gitea, tmp_path_factory):
    """Three repositories, whose commits are `old` and `new` in `public`, and `tip` in `private`.

    `public` has the tags v1 and v2, and at `new` has itself at `old` for a submodule. Its commit `proposed`
    is on no branch, like a pull request's. `private` has a Git LFS file.
    """
    require("git-lfs")
    folder = tmp_path_factory.mktemp("hosted")
    home, public, private = (
        Hosted(folder / name, gitea.repository({"README": name}, private=name == "private"))
        for name in ("home", "public", "private")
    )
    old = public.commit({"test_it.sh": "true\n"}, public.commit({}))
    new = public.commit({"test_it.sh": "false\n", "nested": Sub(f"../{public.short}", old)}, old)
    proposed = public.commit({"test_it.sh": "true # proposed\n", "large": "x" * (3 << 20)}, new)
    public.push(f"{new}:refs/heads/main", f"{old}:refs/tags/v1", f"{new}:refs/tags/v2")
    public.push(f"{proposed}:refs/proposed/1")
    tip = private.commit({**ATTRIBUTES, "weights.bin": private.upload("private weights\n")})
    private.push(f"{tip}:refs/heads/main")
    return SimpleNamespace(
        home=home, public=public, private=private, old=old, new=new, proposed=proposed, tip=tip
    )
