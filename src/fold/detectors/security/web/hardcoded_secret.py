import re
from collections.abc import Iterator
from typing import Final

from fold.detectors.base import Remark, Rule
from fold.ir.outline import Spot
from fold.model.paths import is_test
from fold.model.secrets import find_secrets, has_form_of_credential

_CODE: Final = re.compile(
    r"\.(?:py[iw]?|[mc]?[jt]sx?|[ch](?:c|h|pp|xx|\+\+)?|rs|go|java|kt|cs|rb|php|swift|lua|vue|svelte"
    r"|html?|s?css|sql|tf|prisma|proto|graphql)$"
)
_FOR_SHOW: Final = re.compile(
    r"(?i)(?:^|/)(?:docs?|examples?|samples?|locales?|lang(?:uages?)?|i18n|l10n|translations?)/"
    r"|(?:^|/)(?:\.?ci|\.circleci|\.devcontainer|\.github/workflows|mocks?)/"
    r"|(?:^|[/._-])(?:ci|e2e|travis|tox|testing|cypress|playwright|jest|sample|mock|stories)[._-][^/]*$"
    r"|(?-i:(?:^|/)[a-z]{2}[_-][A-Z]{2}\.\w+)$"  # named for a language and a country
    r"|\.(?:example|sample|template|dist|pot?)(?:\.\w+)?$|\.(?:md|mdx|markdown|rst|adoc)$"
)
_OF_PACKAGE_MANAGER: Final = re.compile(
    r"(?:\.lock|[-.]lock\.(?:json|ya?ml)|shrinkwrap\.json|go\.sum)$|\.yarn/(?:releases|plugins)/"
)
_OFTEN_SHOWN: Final = "a private key", "an AWS access key"  # the second is only a key's name


def _is_in_docstring(text: str, position: int) -> bool:
    before = text[:position].split('"""')
    return len(before) % 2 == 0 and before[-2].rstrip()[-1:] in ("", ":")


class HardcodedSecret(Rule):
    """A key, token or password is written in a file.

    Any text file is searched: for private keys, for the tokens of well-known services, for
    passwords in URLs, and for values that are not words and are given to a name such as `password`
    or `api_key`. No output shows the secret. Replace it, since the history keeps it, and read the
    new one from the environment.

    Not reported: placeholders, lock files, keys made of words in settings files, passwords of hosts
    without a domain, tokens of under 16 characters, labels such as `RESET_TOKEN`, and, in tests and
    their settings, examples, documentation and translations, anything but the tokens of well-known
    services.
    """

    name = "hardcoded-secret"
    cwe = 798

    @staticmethod
    def remarks(path: str, text: str) -> Iterator[Remark]:
        if _OF_PACKAGE_MANAGER.search(path):
            return
        is_for_show = is_test(path) or bool(_FOR_SHOW.search(path))
        is_code = bool(_CODE.search(path))
        for secret in find_secrets(text, is_code):
            start, end, kind, is_certain, is_words, _ = secret
            if is_words and not is_code:
                continue  # they stand where each installation is to put its own key
            if not has_form_of_credential(secret, text[start:end]):
                continue
            is_prose = not is_certain and path.endswith(".py") and _is_in_docstring(text, start)
            if not (is_for_show or is_prose) or (is_certain and kind not in _OFTEN_SHOWN):
                line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
                message = f"{kind} is written in the file"
                yield Remark(
                    Spot(path, line, column, ""), message, kind, "heuristic", is_sure=is_certain
                )
