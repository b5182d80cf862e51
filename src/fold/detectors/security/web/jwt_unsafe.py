from fold.detectors.injections import Injection


class JwtUnsafe(Injection):
    """A JSON Web Token is trusted without a sound check.

    The rules are those of the `jwt-auth` knowledge pack: decoding without verifying, algorithm
    confusion, keys that the token itself names, weak secrets, and claims whose check is turned off.
    The evidence names the rule.

    Not reported: a look into a token by a function that also verifies it, a key chosen by `kid`
    from the server's own table, and secrets that come from the environment without a fallback.
    """

    name = "jwt-unsafe"
    cwe = 347
    outcome = "the token's check"
