"""What a sandboxed command sees of the file system."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from turngate.api import Setup, ToolError
from turngate_plugins.policy.survey import Found

TMP = Path("/tmp")
MAX_MOUNTS = 1000

Access = Literal["write", "read", "hidden", "private"]

_CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .oci .netrc .npmrc .pypirc .pgpass .my.cnf .env
    .git-credentials .vault-token .password-store .bash_history .zsh_history .mozilla .Xauthority
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml
    .gradle/gradle.properties .terraform.d/credentials.tfrc.json .cache/huggingface/token
    .local/share/keyrings .claude/.credentials.json .claude.json .codex/auth.json
"""
_CREDENTIALS_IN_CONFIG = """
    gh glab-cli hub gcloud op rclone sops git/credentials github-copilot google-chrome chromium
"""
_PRIVATE_VARIABLES = """
    SSH_AUTH_SOCK XDG_RUNTIME_DIR DOCKER_HOST DOCKER_CONFIG GNUPGHOME KUBECONFIG NVIM
    AWS_SHARED_CREDENTIALS_FILE GOOGLE_APPLICATION_CREDENTIALS
"""


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


class Layout:
    """Mounts on top of a read-only `/`. `placeholders` must exist while they are in use."""

    def __init__(self, setup: Setup, scratch: Path, writable: bool, found: Found) -> None:
        self._workspace, self._scratch = setup.workspace, scratch
        self.placeholders: set[Path] = set()
        tmp = real(TMP)
        self._mounts: dict[Path, Access] = {Path("/"): "read", tmp: "private"}
        if self._workspace.is_relative_to(tmp):
            # Else the way to the workspace would be writable, and could be replaced by a link.
            self._mounts[tmp / self._workspace.relative_to(tmp).parts[0]] = "read"
        self._mounts[self._workspace] = "write" if writable else "read"
        for folder in filter(None, (setup.home.state, setup.home.sockets)):
            if self._access(real(folder)) in ("read", "write"):
                with contextlib.suppress(OSError):  # it must not appear while the command runs
                    folder.mkdir(0o700, parents=True, exist_ok=True)
        for path in sorted(
            {real(p) for p in (*_private(setup), *found.hidden) if os.path.exists(p)}
        ):
            if path not in (self._workspace, Path("/")) and self._access(path) in ("read", "write"):
                self._mount(path, "hidden")
        if writable:
            self._freeze_all(setup, found)

    def reveal(self, folder: Path) -> None:
        if os.path.isdir(folder):
            self._mount(real(folder), "read")

    def _freeze_all(self, setup: Setup, found: Found) -> None:
        # Turngate itself runs `rg` and `git` from the PATH, outside the sandbox.
        programs = filter(os.path.isabs, setup.launch.env.get("PATH", "").split(os.pathsep))
        folders = [self._workspace / ".git", self._workspace / ".turngate", setup.home.config]
        # A file that is not there yet is kept out by freezing its folder.
        files = [path if os.path.exists(path) else path.parent for path in setup.sources]
        for path in sorted(map(real, [*folders, *map(Path, programs), *files, *found.frozen])):
            if self._access(path) != "write":
                continue
            while not os.path.exists(path.parent):
                path = path.parent
            if path != self._workspace:
                if not os.path.exists(path) or (
                    path.is_dir() and path.stat().st_mode & stat.S_ISVTX
                ):
                    self.placeholders.add(path)
                self._mount(path, "read")

    def _access(self, path: Path) -> Access:
        return next(self._mounts[each] for each in (path, *path.parents) if each in self._mounts)

    def _mount(self, path: Path, access: Access) -> None:
        if self._access(path) == "write":
            for parent in path.parents:  # a mount point cannot be renamed
                if parent.is_relative_to(self._workspace):
                    self._mounts.setdefault(parent, "write")
        self._mounts[path] = access
        if len(self._mounts) > MAX_MOUNTS:
            raise ToolError(
                f"the sandbox cannot protect more than {MAX_MOUNTS} paths, such as {path}. "
                "Run the command with outside_sandbox."
            )

    def arguments(self, hold: Callable[[Path], int]) -> list[str]:
        words: list[str | Path] = []
        last: list[str | Path] = []  # once what lies within has been mounted
        for path, access in sorted(self._mounts.items())[1:]:
            if access == "private":
                words += "--bind", self._scratch / "tmp", path
            elif access != "hidden":
                words += "--bind-fd" if access == "write" else "--ro-bind-fd", str(hold(path)), path
            elif os.path.isdir(path):
                words += "--tmpfs", path
                last += "--remount-ro", path
            else:
                words += "--ro-bind", self._scratch / "hidden", path
        programs = "/run/current-system"  # NixOS
        return list(map(str, (*words, "--ro-bind-try", programs, programs, *last)))


def _private(setup: Setup) -> Iterator[Path | str]:
    env, home = setup.launch.env, setup.home
    yield from filter(None, ("/run", "/var/run", home.state, home.config, home.sockets))
    user = env.get("HOME") or _account_folder()
    config = env.get("XDG_CONFIG_HOME") or f"{user}/.config"
    yield from (f"{user}/{name}" for name in _CREDENTIALS.split())
    yield from (f"{config}/{name}" for name in _CREDENTIALS_IN_CONFIG.split())
    named = (env.get(name, "").removeprefix("unix://") for name in _PRIVATE_VARIABLES.split())
    yield from filter(os.path.isabs, named)
    # A read-only mount does not stop a connection to a socket file.
    with contextlib.suppress(OSError):
        lines = os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n")
        for name in {line[line.find(" /") + 1 :] for line in lines if " /" in line}:
            with contextlib.suppress(OSError):
                if stat.S_ISSOCK(os.stat(name).st_mode) and not name.startswith("/dev/"):
                    yield name


def _account_folder() -> str:
    import pwd

    return pwd.getpwuid(os.getuid()).pw_dir
