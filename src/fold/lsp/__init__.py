"""`fold lsp`: findings in the editor, by the Language Server Protocol."""
