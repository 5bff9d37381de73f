"""The plural rules of tools that number their forms, where others name them.

Each tool has a table of its own, which is not CLDR's: Slovenian's singular is form 1 in i18next
and form 0 in Symfony. These give the same form as i18next 19.9 and Symfony 5.4 for every number
below 200. A language that is not listed has no rule here, so its plurals are left out.
"""

import functools
import gettext

from kformer.formats.plurals import NUMBERS, Plurals

# Each rule is written as in a gettext header, and maps to the languages that have it.
_IN_BOTH = {
    "0": "bo id ja ka kk km ko ky lo ms su th tt ug vi wo zh",
    "n != 1": (
        "af bg bn ca da de el en eo es et eu fi fo fur fy gl gu ha hu it ku lb ml mn mr nb ne nl "
        "nn pa pap ps pt-PT so sq sv sw ta te tk ur"
    ),
    "n > 1": "am fil fr ln mg pt-BR ti wa",
    "n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2": (
        "be bs hr ru sr uk"
    ),
    "n==1 ? 0 : n>=2 && n<=4 ? 1 : 2": "cs sk",
    "n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2": "pl",
    "n%10==1 && n%100!=11 ? 0 : n%10>=2 && (n%100<10 || n%100>=20) ? 1 : 2": "lt",
    "n==1 ? 0 : n==0 || (n%100>0 && n%100<20) ? 1 : 2": "ro",
    "n==1 ? 0 : n==0 || (n%100>1 && n%100<11) ? 1 : n%100>10 && n%100<20 ? 2 : 3": "mt",
    "n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5": "ar",
}
_IN_I18NEXT = {
    "0": "fa ht",
    "n != 1": "az hi hy kn si yo",
    "n > 1": "br mi oc pt tg tr uz",
    "n%10!=1 || n%100==11": "is mk",
    "n%10==1 && n%100!=11 ? 0 : n!=0 ? 1 : 2": "lv",
    "n%100==1 ? 1 : n%100==2 ? 2 : n%100==3 || n%100==4 ? 3 : 0": "sl",
    "n==1 ? 0 : n==2 ? 1 : n!=8 && n!=11 ? 2 : 3": "cy",
    "n==1 ? 0 : n==2 ? 1 : n<7 ? 2 : n<11 ? 3 : 4": "ga",
    "n==1 ? 0 : n==2 ? 1 : n>10 && n%10==0 ? 2 : 3": "he",
}
_IN_SYMFONY = {
    "0": "az dz jv kn my si tg tr uz",
    "n != 1": "fa he is oc om or pt zu",
    "n > 1": "hi hy",
    "n%10 != 1": "mk",
    "n==0 ? 0 : n%10==1 && n%100!=11 ? 1 : 2": "lv",
    "n%100==1 ? 0 : n%100==2 ? 1 : n%100==3 || n%100==4 ? 2 : 3": "sl",
    "n==1 ? 0 : n==2 ? 1 : n==8 || n==11 ? 2 : 3": "cy",
    "n==1 ? 0 : n==2 ? 1 : 2": "ga",
}


@functools.cache
def i18next_rule(language: str | None) -> Plurals | None:
    """Return the rule of i18next's older keys. Its `names` are what follows a message's key."""
    rule = _rule(language, _IN_I18NEXT)
    if rule is None:
        return None
    if rule.nplurals == 2:
        return rule._replace(names=("", "_plural"))
    return rule._replace(names=tuple(f"_{form}" for form in range(rule.nplurals)))


@functools.cache
def symfony_rule(language: str | None) -> Plurals | None:
    """Return the rule for the forms that Symfony parts with bars."""
    return _rule(language, _IN_SYMFONY)


def _rule(language: str | None, own_table: dict[str, str]) -> Plurals | None:
    """Look a language up with its country, and then without."""
    if language is None:
        return None
    rules = [*_IN_BOTH.items(), *own_table.items()]
    expressions = {code: expression for expression, codes in rules for code in codes.split()}
    expression = expressions.get(language) or expressions.get(language.partition("-")[0])
    if expression is None:
        return None
    form_of = gettext.c2py(expression)
    forms = [form_of(number) for number in NUMBERS]
    return Plurals(max(forms) + 1, forms, language=language)
