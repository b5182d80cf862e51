import re
from collections.abc import Iterator
from typing import Final

from fold.detectors.base import Remark, Rule
from fold.ir.outline import Spot
from fold.model.paths import is_test
from fold.model.secrets import find_secrets

_CODE: Final = re.compile(
    r"\.(?:py[iw]?|[mc]?[jt]sx?|[ch](?:c|h|pp|xx|\+\+)?|rs|go|java|kt|cs|rb|php|swift|lua|vue|svelte"
    r"|html?|s?css|sql|tf|prisma|proto|graphql)$"
)
_FOR_SHOW: Final = re.compile(
    r"(?i)(?:^|/)(?:docs?|examples?|samples?|locales?|lang|i18n|translations?)/"
    r"|\.(?:example|sample|template|dist|pot?)(?:\.\w+)?$|\.(?:md|mdx|markdown|rst|adoc)$"
)
_OF_PACKAGE_MANAGER: Final = re.compile(
    r"(?:\.lock|[-.]lock\.(?:json|ya?ml)|shrinkwrap\.json|go\.sum)$|\.yarn/(?:releases|plugins)/"
)
_OFTEN_SHOWN: Final = "a private key", "an AWS access key"  # the second is only a key's name


class HardcodedSecret(Rule):
    """A key, token or password is written in a file.

    Any text file is searched: for private keys, for the tokens of well-known services, for
    passwords in URLs, and for values that are not words and are given to a name such as `password`
    or `api_key`. No output shows the secret. Replace it, since the history keeps it, and read the
    new one from the environment.

    Not reported: placeholders, lock files, keys made of words in settings files, passwords of hosts
    without a domain, and, in tests, examples, documentation and translations, anything but the
    tokens of well-known services.
    """

    name = "hardcoded-secret"
    cwe = 798

    @staticmethod
    def remarks(path: str, text: str) -> Iterator[Remark]:
        if _OF_PACKAGE_MANAGER.search(path):
            return
        is_for_show = is_test(path) or bool(_FOR_SHOW.search(path))
        is_code = bool(_CODE.search(path))
        for start, _, kind, is_certain, is_words in find_secrets(text, is_code):
            if is_words and not is_code:
                continue  # they stand where each installation is to put its own key
            if not is_for_show or (is_certain and kind not in _OFTEN_SHOWN):
                line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
                message = f"{kind} is written in the file"
                yield Remark(
                    Spot(path, line, column, ""), message, kind, "heuristic", is_sure=is_certain
                )
