from fold.detectors.injections import Injection


class SqlInjection(Injection):
    """A request controls the text of an SQL statement, or of MongoDB's `$where`.

        db.execute(f"SELECT * FROM users WHERE name = {request.args[key]}")

    Pass the value as a parameter of the statement instead.

    Not reported: parameters, tagged templates, numbers, values that were checked against a list or
    a strict pattern, and input that was first stored in a file.
    """

    name = "sql-injection"
    cwe = 89
    outcome = "the SQL"
