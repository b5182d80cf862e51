"""JavaScript, TypeScript and Python: tree-sitter, one small tree, and data flow over it."""
