"""What is known of programs: which run other commands, and which are safe as a rule's prefix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from turngate_plugins.policy.words import MARK, SPLIT, is_literal, program_of

Words = tuple[str, ...]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SHELLS = _names("sh bash dash zsh ksh ash mksh fish csh tcsh rbash pwsh")
# Their command follows their options.
WRAPPERS = _names("""
    env sudo doas time nohup nice ionice timeout command builtin exec xargs stdbuf setsid busybox
    caffeinate unbuffer ! coproc
""")
# They run, define or evaluate commands in ways that are not followed here.
RUNNERS = _names("""
    source . trap alias hash enable fc bind complete compgen let read mapfile readarray getopts
    declare typeset local readonly export unset shopt jobs su runuser pkexec sg newgrp chroot
    unshare nsenter bwrap flock watch parallel script strace ltrace gdb valgrind taskset chrt
    prlimit setpriv fakeroot systemd-run ssh tmux screen at batch entr expect xvfb-run hyperfine
    if then elif else fi do done while until for select case esac function } ]]
""")
# Programs that run a command only when an argument says so.
_RUNNING_ARGUMENTS = {
    "find": r"-(exec|execdir|ok|okdir)$",
    "fd": r"-[a-zA-Z]*[xX]|--exec",
    "rg": r"--(pre|hostname-bin)(=|$)",
    "sort": r"--co",
    "tar": r"-?[a-zA-Z]*[IF]|--(to-c|use|checkpoint-|rsh|rmt|info|new-v)",
    "rsync": r"-[a-zA-Z]*e|--rs",
    "make": r"--ev|-E|\w+[:!+?]*=",
    "test": r"-v$",
    "[": r"-v$",
    "wait": r"-\w*p",
    "git": r"--(exe|upl|rece|extc|open|config|output|templ)",
}
_GIT_RUNNING = {
    "rebase": r"-\w*x",
    "grep": r"-\w*O",
    "clone": r"-\w*[uc]",
    "bisect": r"run$",
    "submodule": r"foreach$",
}
_GIT_RUNNERS = _names("difftool mergetool filter-branch for-each-repo send-email instaweb hook")
_INLINE_CODE = {
    "python": r"-[a-zA-Z]*c|-$",
    "node": r"-[ep]|--(eval|print)|-$",
    "perl": r"-\w*[eE]|-$",
    "ruby": r"-\w*e|-$",
    "php": r"-r",
    "lua": r"-e|-$",
}
_LAUNCHERS = _names("uv poetry pipenv pdm hatch conda bundle npm pnpm yarn direnv mise")

_ANY_ARGUMENTS = _names("""
    ls pwd cd echo wc which pytest mypy ruff tsc eslint prettier jest vitest black flake8 pyright
""")
_SUBCOMMANDS = {
    "git": _names("status diff log show add commit blame rev-parse ls-files"),
    "cargo": _names("build check test clippy fmt doc"),
    "go": _names("build test vet fmt"),
    "npm": _names("test"),
    "pnpm": _names("test"),
    "yarn": _names("test"),
}


@dataclass
class Inner:
    """What a command would run in its turn. If `hidden`, there may be more."""

    commands: list[Words] = field(default_factory=list)
    script: str | None = None
    hidden: bool = True


def inner_of(words: Words) -> Inner | None:
    """None for a command that runs no other."""
    program, arguments = program_of(words[0]), words[1:]
    if program in SHELLS:
        return _shell(program, arguments)
    if program == "eval":
        script = " ".join(arguments).removeprefix("-- ")
        return Inner(script=script, hidden=False) if is_literal(script) else Inner()
    if program == "command" and arguments[:1] in (("-v",), ("-V",)):
        return None
    if program in WRAPPERS:
        return _wrapper(program, arguments)
    if program in _LAUNCHERS and arguments[:1] == ("exec",):
        return _wrapper(program, arguments[1:])
    if program in RUNNERS or _has_code(program, arguments):
        return Inner()
    if program == "git" and _git_runs(arguments):
        return Inner()
    if (pattern := _RUNNING_ARGUMENTS.get(program)) and _may_have(pattern, arguments):
        starts = [i + 1 for i, word in enumerate(arguments) if re.match(pattern, word)]
        return Inner([arguments[i:] for i in starts[:8]] if program == "find" else [])
    return None


def is_plain_setting(assignment: str) -> bool:
    """A number names no program. Any other value might, as in `PAGER=rm`."""
    name, _, value = assignment.partition("=")
    return name.isidentifier() and name != "PATH" and value.isdecimal()


def safe_prefix(words: Words) -> Words | None:
    """The first words, if it is reasonable to allow any arguments after them."""
    if words[0] in _ANY_ARGUMENTS:
        return words[:1]
    if words[1:] and words[1] in _SUBCOMMANDS.get(words[0], ()):
        return words[:2]
    if words[0] in ("python", "python3") and words[1:3] in (("-m", "pytest"), ("-m", "unittest")):
        return words[:3]
    return None


def _shell(program: str, arguments: Words) -> Inner:
    for index, word in enumerate(arguments[:-1]):
        if re.fullmatch(r"-[a-z]*c[a-z]*", word) and is_literal(script := arguments[index + 1]):
            simple = program in ("sh", "bash") and arguments == ("-c", script)
            return Inner(script=script, hidden=not simple or script.startswith(("-", "+")))
    return Inner()


def _wrapper(program: str, arguments: Words) -> Inner:
    inner = Inner(hidden=program in ("coproc", "xargs"))
    after_option = False
    for index, word in enumerate(arguments):
        if word.startswith("-") or "=" in word:
            inner.hidden |= not is_plain_setting(word)
            after_option = word.startswith("-") and word != "--"
        elif re.fullmatch(r"[\d.]+[smhd]?", word) and word != ".":
            after_option = False
        else:
            inner.commands.append(arguments[index:])
            if not after_option or len(inner.commands) == 4:
                break
            after_option = False  # that word may have been the option's value
    return inner


def _has_code(program: str, arguments: Words) -> bool:
    if program == "printf":
        return _may_have("-v", arguments[:1])
    if program == "set":
        return not all(re.fullmatch(r"[-+][euxo]+|pipefail", word) for word in arguments)
    if program in ("awk", "gawk", "mawk"):
        return _may_have(r"(?s).*(system|\|)", arguments)
    if program in ("sed", "gsed"):  # GNU sed's `e` command and flag
        return _may_have(
            r"(?s)(?!-[a-zA-Z]*e$)(-\w*e|.*[^a-zA-Z])?[gpiImM]*e[gpiImM]*([\s;}]|$)", arguments
        )
    if pattern := _INLINE_CODE.get(program.rstrip("0123456789.")):
        own = arguments[: arguments.index("-m")] if "-m" in arguments else arguments
        return not arguments or _may_have(pattern, own)
    return False


def _git_runs(arguments: Words) -> bool:
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if arguments[index] in ("-C", "--git-dir", "--work-tree", "--namespace") else 1
    if _may_have("-c", arguments[: index + 1]):
        return True
    subcommand, *rest = arguments[index:] or ("",)
    if subcommand == "config":  # it can define an alias or a pager
        return not (rest and rest[0] in ("--get", "--list", "-l", "get", "list"))
    pattern = _GIT_RUNNING.get(subcommand)
    if subcommand in _GIT_RUNNERS or not is_literal(subcommand):
        return True
    return bool(pattern and _may_have(pattern, rest))


def _may_have(pattern: str, arguments: Sequence[str]) -> bool:
    """Whether an argument matches, or is an expansion that could become any option."""
    for before, word in zip(("", *arguments), arguments, strict=False):
        if SPLIT in word or re.match(pattern, word):
            return True
        if before != "-m" and not is_literal(word) and (word[0] == "-" or MARK.match(word)):
            return True
    return False
