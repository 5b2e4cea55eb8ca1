"""What a template's wording means: required, optional, conditional, an attestation, a choice."""

import re
from collections.abc import Sequence

from app.features.description.words import fold, heading_key, key, keywords


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns))


_CLAUSE_BREAK = re.compile(r"[()\[\]【】:;,.!|*—–、。]|\s-+\s")
_THIS = (
    r"(?:(?:filling (?:in |out )?|completing |answering )?"
    r"(?:this|these|it|all|each|every|both|the following|the below|everything|an answer)"
    r"(?: (?:of|the|these|following|below|above|here|sections?|fields?|parts?|questions?|"
    r"information|box(?:es)?|checkbox(?:es)?|items?|checks?|checklist|steps?|things|one|in|out))*"
    r"|(?:the )?(?:section|field|checklist))"
)
_IS = rf"(?:(?:note )?{_THIS} (?:is |are |s )?(?:an? )?)?(?:always |\w+ly )?"
_REQUIRED = _any(
    rf"{_IS}(?:required|mandatory)(?: sections?| fields?)?"
    r"(?: (?:for|on|in) (?:all|every|each|any) (?:prs?|pull requests?|changes?|submissions?)"
    r"| (?:before|for|to) (?:merg|review|submi)\w*| and .*)?",
    rf"{_THIS} must be (?:filled|completed|answered|checked|ticked)(?: in| out)?(?: before .*)?",
    rf"you (?:must|are required to) (?:fill(?: in| out)?|complete) {_THIS}",
    r"obligatori[oa]|obrigatóri[oa]|obligatoire|requis|erforderlich|pflicht(?:feld)?",
    r"обязательно|必須|必填|必选|필수",
)
_OPTIONAL = _any(
    rf"{_IS}(?:optional(?:ly)?|not (?:required|mandatory))"
    r"(?: sections?| fields?| (?:but|for|to|and|if|unless|though) .*)?",
    r"opcional|optionnel(?:le)?|facultati(?:f|ve)|si aplica|se aplicável|le cas échéant",
    r"falls zutreffend|необязательно|任意|可选|选填|如有|如适 用|선택(?: ?사항)?",
)
_OPTIONAL_WORD = re.compile(r"\boptional|\bnot (?:required|mandatory)\b")
_IF_ANY = re.compile(r"\bif (?:applicable|appropriate|relevant|needed|necessary|any$)")
_REMOVABLE = re.compile(
    r"\b(?:delete|remove|omit|skip|drop) (?:this|the) (?:\w+ )?(?:section|part|heading)\b"
)
_REMOVE_IF = re.compile(r"(?:please )?(?:delete|remove) (?:this )?(?:if|unless|when)\b")
_POINTS_BACK = re.compile(r"\b(?:this|these|above|items?|box(?:es)?|options?)\b")
_OTHERWISE = re.compile(r"\b(?:if|unless|when|otherwise|may|can|feel free)\b")
_FORBIDS = re.compile(r"\b(?:not|don t|never) (?:\w+ or )?(?:delete|remove|omit|skip|drop|erase)")
_REMOVE_ITEMS = _any(
    r"\b(?:delete|remove|erase|omit|drop)\b.{0,40}"
    r"\b(?:items?|options?|box(?:es)?|checkbox(?:es)?|entries|points?|lines|ones|those|"
    r"whatever|whichever|anything|(?:ir|not )relevant|(?:in|not )applicable|(?:no)?t apply)\b",
    r"\b(?:(?:no)?t apply|(?:ir|not )relevant|(?:in|not )applicable)\b.{0,40}\b(?:delete|remove)",
)
_CONDITION = _any(
    r"(?<!check )(?<!checked )(?<!see )(?<!verify )(?<!verified )\bif\b",
    r"\b(?:when|whenever|unless|in case|only for)\b",
    r"\b(?:where|wherever|as) (?:\w+ )?"
    r"(?:applicable|appropriate|relevant|needed|necessary|possible|required)\b",
    r"(?:^for (?!all\b|every\b|each\b|more\b)|\bfor (?:a |any )?(?:new|breaking|major|large)\b)",
    r"\bfor (?:\w+ )?(?:features|bug ?fixes|fixes|ui changes|api changes|releases|contributors)\b",
    r"\b(?:changes|prs|features|contributors|releases) only\b",
    r"^(?:new|first time) (?:\w+ )?(?:submissions|features|contributors)$",
)
_REASSURANCE = _any(
    r"\b(?:unsure|not sure|(?:have|any) questions?|doubt|need help|hesitate|even if)\b",
    r"\bif (?:more than one|several|multiple)\b",
    r"^(?:please )?(?:tick|check|mark|put an? x)\b.{0,60}\b(?:when|if) (?:\w+ ){0,3}"
    r"(?:done|completed?|true|appl(?:y|ies))$",
)
_PASSING = _any(
    r"\b(?:pass(?:es|ed|ing)?|green|succeeds?|succeeded)\b",
    r"\b(?:tests?|ci|builds?|checks|pipelines?)\b.{0,120}\b(?:successful(?:ly)?|fail\w*)\b",
    r"\bsuccessfully\b.{0,120}\btests?\b|^(?:the |all )?ci\b",
)
_REVIEWER = r"(?:reviewer|maintainer|approver|committer|code ?owner)s?"
_FOR_REVIEWERS = _any(
    rf"\b(?:for|by|by a) (?:the )?(?!a )(?:\w+ )?{_REVIEWER}\b",
    rf"^(?:the |a |pr |code )?{_REVIEWER}\b|^(?:code )?review checklist",
)
_ABOUT_REVIEW = re.compile(r"\breviewers?\b|\b(?:reviewed|approved) by\b|\bapprovals?\b")
_AUXILIARY = r"(?:(?:have|ve|had|do|did|hereby|also|already|\w+ly) )*"
_ATTESTS = _any(
    rf"(?:^|\b(?:i|we|you) ){_AUXILIARY}(?:\w+ and )?"
    r"(?:read(?! only| write)|agreed?|accept(?:ed)?|acknowledge|consent"
    r"|sign(?:ed)?(?! in\b| up\b))\b",
    r"\b(?:i|we|you)\b.{0,120}\band (?:have )?(?:read|agree|signed)\b",
    r"\b(?:i|we|you) (?:have |ve )?(?:reviewed|skimmed through) (?:\w+ ){0,2}"
    r"(?:contribut|guidelines|code of conduct)",
    r"\b(?:cla|dco|agreement) (?:is |has been |was )?signed\b",
)
_OTHER_WORK = r"(?:prs?|pull requests?|issues?|tickets?)"
_DUPLICATE_SEARCH = _any(
    r"\b(?:search|check|look)\w*\b.{0,120}\b(?:duplicates?|dupes?)\b(?! code| logic| keys?)",
    rf"\b(?:search|look)\w*\b.{{0,120}}\b{_OTHER_WORK}\b",
    r"\b(?:check|ensur|verif|made sure|confirm)\w*\b.{0,120}\b(?:other|existing|similar|open) "
    rf"(?:open )?{_OTHER_WORK}\b(?! templates?)",
    rf"\b(?:not|t|no) (?:a )?(?:duplicate|replicate)\b.{{0,120}}\b{_OTHER_WORK}\b",
    r"\bnot a duplicate\b",
)
_CHANGE = r"(?:changes?|prs?|pull requests?|contributions?|submission)"
_KIND_OF_CHANGE = _any(
    rf"\b(?:types?|kinds?|nature|category)(?: s)? of (?:this |the |your )?{_CHANGE}\b",
    rf"^(?:\w+ )?{_CHANGE} (?:types?|kind|category)$|^(?:type|kind)$",
    r"^tipos? de (?:cambio|mudança|alteração|pr)|^type de (?:changement|modification)",
    r"^art der änderung|^тип изменени|(?:类型|類型|種類|유형|타입|종류)$",
)
_CHOOSE_ONE = re.compile(
    r"\b(?:(?:choose|select|pick|check|tick|mark)(?: only| just| exactly| at least| the)* "
    r"(?:one|1|a single)|(?:only|exactly|at least) (?:one|1)(?= box| option| of the))\b"
    r"(?: (?:or more|of|from|the|these|those|them|following|most|relevant|applicable)\b)*"
    r"(?: (?P<what>\w+))?"
)
_MEANS_THE_BOXES = re.compile(
    r"(?:check)?box(?:es)?|(?:option|item|choice|answer|type|kind)s?|categor(?:y|ies)|list"
    r"|below|here|only|that|which|and|or|with|using|to|so|for|if|before|must|should|is|please|x"
)
_CHOSEN_ELSEWHERE = re.compile(
    r"\b(?:titles?|prefix(?:es)?|labels?|reviewers?|assignees?|milestones?|sidebar|templates)\b"
)
_PURPOSE = re.compile(r"\b(?:so|to help|this helps|because)\b.*")
_CORE = _any(
    r"(?:description|summary|changes|what (?:s |has |was )?changed|proposed changes?|what i did)\b",
    r"what (?:this (?:pr|pull request) does|does this (?:pr|pull request) do)\b",
    r"(?:descripción|descrição|descrizione|beschreibung|resumen|resumo|résumé|описание)\b",
    r"(?:概要|概述|描述|摘要|変更 内容|变更 内容|개요|요약|설명)$",
)
_NOT_APPLICABLE = re.compile(r"(?i:\bn/a\b|\bn\.a\.|\bnot applicable|n[o']t apply\b)|\bNA\b")
_SHORT_ANSWERS = frozenset({"n a", "na", "none", "no", "yes", "nothing", "not applicable"})


def _clauses(text: str) -> list[str]:
    return [key(clause) for clause in _CLAUSE_BREAK.split(fold(text)) if not clause.endswith("?")]


def says_required(text: str) -> bool:
    """True of a label, such as "(required)", and not of "if a migration is required"."""
    if text.endswith(" REQUIRED") and not text.isupper():
        return True
    return any(_REQUIRED.fullmatch(clause) for clause in _clauses(text))


def requires_by_name(sentence: str, heading: str) -> bool:
    """Says "A test plan is required" under the heading "Test plan"."""
    subject, _, verdict = key(sentence).rpartition(" is ")
    named = keywords(subject)
    return verdict in ("required", "mandatory") and bool(named) and named <= keywords(heading)


def points_back(sentence: str) -> bool:
    return bool(_POINTS_BACK.search(key(sentence)))


def heading_says_required(heading: str) -> bool:
    opens_so = key(heading).startswith(("required ", "mandatory ")) and not heading.endswith("?")
    return says_required(heading) or (opens_so and not is_conditional(heading))


def says_optional(text: str) -> bool:
    """Of a heading or a box, where the word can be nothing but a label."""
    return bool(_OPTIONAL_WORD.search(key(text))) or guidance_says_optional([text])


def guidance_says_optional(sentences: Sequence[str]) -> bool:
    for position, sentence in enumerate(sentences):
        words, clauses = key(sentence), _clauses(sentence)
        if any(_OPTIONAL.fullmatch(clause) for clause in clauses):
            return True
        # Further on, "link the issue, if any" qualifies a detail and not the section.
        if (position == 0 or words.count(" ") < 5) and any(map(_IF_ANY.search, clauses)):
            return True
        if position == 0 and _REMOVE_IF.match(words):
            return True
        if _REMOVABLE.search(words) and _OTHERWISE.search(words) and not _FORBIDS.search(words):
            return True
    return False


def invites_removal(sentences: Sequence[str]) -> bool:
    return any(
        _REMOVE_ITEMS.search(words) and not _FORBIDS.search(words) for words in map(key, sentences)
    )


def is_conditional(text: str) -> bool:
    words = key(text)
    return bool(_CONDITION.search(words)) and not _REASSURANCE.search(words)


def is_for_reviewers(text: str) -> bool:
    return bool(_FOR_REVIEWERS.search(key(text)))


def is_beyond_authors_control(box: str) -> bool:
    words = key(box)
    return bool(_PASSING.search(words) or _ABOUT_REVIEW.search(words)) or is_for_reviewers(box)


def is_duplicate_search(box: str) -> bool:
    return bool(_DUPLICATE_SEARCH.search(key(box)))


def is_attestation(box: str) -> bool:
    return bool(_ATTESTS.search(key(box))) or is_duplicate_search(box)


def names_kind_of_change(heading: str) -> bool:
    return bool(_KIND_OF_CHANGE.search(heading_key(heading)))


def says_choose_one(text: str, heading: str = "") -> bool:
    """Of the boxes under the heading: not "pick one reviewer" or "choose one: feat, fix"."""
    topic = keywords(heading)
    elsewhere = _CHOSEN_ELSEWHERE.findall(_PURPOSE.sub("", key(text)))
    if any(not keywords(thing) <= topic for thing in elsewhere):
        return False
    told = filter(None, map(_CHOOSE_ONE.search, _clauses(text.replace(":", " "))))
    return any(
        not what or _MEANS_THE_BOXES.fullmatch(what) or keywords(what) & topic
        for what in (found["what"] for found in told)
    )


def is_core_heading(heading: str) -> bool:
    return bool(_CORE.match(heading_key(heading)))


def not_applicable_marks(text: str) -> int:
    return len(_NOT_APPLICABLE.findall(text))


def is_short_answer(text: str) -> bool:
    return len(text) < 20 and key(text) in _SHORT_ANSWERS
