from fold.detectors.injections import Injection


class RequestForgery(Injection):
    """A request controls where the server sends a request of its own.

        await fetch(req.query.url);

    Compare the host with a list of those that are allowed.

    Not reported: input in the path or query of a URL whose host is fixed, and URLs whose host was
    compared with something. Redirects and DNS rebinding are not considered.
    """

    name = "ssrf"
    cwe = 918
    outcome = "the URL"
