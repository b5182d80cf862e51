from fold.detectors.injections import Injection


class UnsafeHtml(Injection):
    """A request controls HTML that is sent or shown, which allows cross-site scripting.

        res.send(`<h1>Hello ${req.query.name}</h1>`);

    Escape the value, or render it through a template that does.

    Not reported: JSON and other content types, escaped values wherever in the page they stand, and
    what template files do with their variables.
    """

    name = "unsafe-html"
    cwe = 79
    outcome = "the HTML"
