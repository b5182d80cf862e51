from fold.detectors.injections import Injection


class PathTraversal(Injection):
    """A request controls the path of a file, and can leave the intended folder with `..`.

        return send_file(os.path.join(UPLOADS, request.args["name"]))

    Keep only the base name, or resolve the path and test that it starts with the folder.

    The names of uploads, and of the entries of an uploaded archive, are input too.

    Not reported: paths that were so treated, tested for `..` or rid of dots, and route variables
    that cannot hold a `/`. A test for whether the file exists is reported only if the same input
    reaches nothing worse.
    """

    name = "path-traversal"
    cwe = 22
    outcome = "the path"
    uses_are_one = True
