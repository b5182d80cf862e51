from fold.detectors.injections import Injection


class CommandInjection(Injection):
    """A request controls a shell command, the name of a program, or code that is evaluated.

        exec(`convert ${req.query.file} out.png`);

    Start the program with a list of arguments and no shell instead. `pickle`, `node-serialize` and
    `yaml.load` without a safe loader run code too; use JSON.

    Not reported: arguments in such a list, even those that the program takes for options, and
    values that were quoted for the shell or checked.
    """

    name = "command-injection"
    cwe = 78
    outcome = "the command"
