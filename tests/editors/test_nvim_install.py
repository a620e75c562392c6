import subprocess
from pathlib import Path


def installed(env):
    return Path(env["HOME"], ".local/share/nvim/site/pack/turngate/start/turngate")


def test_install_can_be_repeated_and_neovim_finds_the_plugin(turngate, env, program):
    assert turngate("install", "nvim").returncode == 0
    (installed(env) / "lua/stale.lua").touch()
    assert str(installed(env)) in turngate("install", "nvim").stdout
    assert not (installed(env) / "lua/stale.lua").exists()
    report = "lua io.write(vim.fn.exists(':Turngate'), ' ', vim.fn.expand('%:t'))"
    argv = [program("nvim"), "--headless", "-c", "help turngate", "-c", report, "-c", "qall"]
    shown = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=30)
    assert shown.stdout == "2 turngate.txt", shown.stderr


def test_install_leaves_a_folder_of_the_users_alone(turngate, env):
    installed(env).mkdir(parents=True)
    (installed(env) / "mine.lua").touch()
    refused = turngate("install", "nvim")
    assert refused.returncode == 2 and "Move it away" in refused.stderr
    assert (installed(env) / "mine.lua").exists()


def health(editor):
    editor.command("checkhealth turngate")
    editor.wait("vim.bo.filetype == 'checkhealth'")
    return "\n".join(editor.lines())


def test_health(nvim):
    report = health(nvim())
    assert "Connected to Turngate" in report and "diagnostics gate" in report
    assert "ERROR" not in report
    assert "No model is set up" in health(nvim(model=()))
    assert "was not found" in health(nvim(cmd=["no-such-turngate"]))
