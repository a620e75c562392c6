from harness import calls


def test_only_a_valid_list_is_logged_and_nobody_is_asked(serve, model):
    todos = [{"content": "Read", "status": "completed"}, {"content": "Fix", "status": "pending"}]
    lists = [todos, [{"content": "x", "status": "done"}], [todos[0]] * 101, None, []]
    model.script(calls(*(("todo_write", {"todos": each}) for each in lists)))
    client = serve(preset="read-only")
    client.run()
    assert [event["todos"] for event in client.events("session/todos")] == [todos, []]
    told = model.tool_results()
    assert told[0] == "1 of 2 completed."
    assert "todos.0.status" in told[1] and "at most 100" in told[2] and "valid list" in told[3]
