from fold.detectors.injections import Injection


class UnsafeHtml(Injection):
    """A request controls HTML that is sent or shown, which allows cross-site scripting.

        res.send(`<h1>Hello ${req.query.name}</h1>`);

    Escape the value, or render it through a template that does.

    Jinja, Django and EJS templates are read with the variables of the call that renders them. Input
    is also followed through a database. Angular's `bypassSecurityTrustHtml` is reported for
    whatever comes from the URL or the server.

    Not reported: JSON and other content types, and escaped values wherever in the page they stand.
    """

    name = "unsafe-html"
    cwe = 79
    outcome = "the HTML"
