"""One module per tool. Each proposes inputs for a task, in its `search`."""
