from playwright.sync_api import expect


def test_the_packaged_extension_loads_and_outlives_a_reload(vscode, workspace):
    (workspace / "a.txt").write_text("hello\n")
    editor = vscode()
    editor.open_file("a.txt")
    editor.command("View: Show Turngate")
    expect(editor.view.get_by_role("textbox").first).to_be_visible()
    editor.side_bar_width(500)
    assert abs(editor.page.locator(".part.sidebar").bounding_box()["width"] - 500) < 5
    for theme, marker in [("dark", "dark"), ("contrast", "high-contrast"), ("light", "light")]:
        editor.theme(theme)
        expect(editor.view.locator("body")).to_contain_class(f"vscode-{marker}")
    editor.reload()
    expect(editor.view.get_by_role("textbox").first).to_be_visible()
