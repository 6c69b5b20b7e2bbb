"""Turn what the maintainers have written for agents into the dossier's `guidance/`.

The model starts from `guidance/index.md`, which holds the texts that apply to its task and lists
the others. Claude Code loads a file called AGENTS.md or CLAUDE.md by itself, together with the
files that it imports by `@path`, so no file that we write has such a name, except the one of
`top_agents_file`, whose imports are broken.
"""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from lib.base.markdown import BREAK
from lib.base.secrets import Secrets
from lib.base.text import count, decoded, one_line
from lib.evidence.guidance_choice import Scope, Text, choose
from lib.evidence.guidance_files import SKILLS, GuidanceFiles
from lib.evidence.tree import LARGEST_FILE, Selection

INDEX = "guidance/index.md"

_MOST_TEXTS, _MOST_SKILLS_LISTED = 100, 50
# These three count characters. Claude Code's Read tool takes about 100,000 at once.
_LONGEST_TEXT, _ROOM_IN_INDEX, _ROOM_IN_ALL = 100_000, 50_000, 500_000

_OPENING = (
    "# The maintainers' guidance\n\n"
    "Where two texts disagree about a file, the one for the narrower path wins."
)
_CUT = "\n[The rest of this text was cut for its size.]"


@dataclass
class Guidance:
    files: dict[str, str] = field(default_factory=dict)
    """The scrubbed text of each file, by its path in the dossier."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the report about what was cut or left out."""


def collect(found: GuidanceFiles | None, scope: Scope, secrets: Secrets) -> Guidance:
    """Write the guidance for one task. The result has no files if there is no guidance."""
    texts, skills, unread = choose(found, scope)
    guidance = Guidance()
    listed, in_full = _add_texts(guidance, texts, unread, secrets)
    listed += _add_skills(guidance, skills, secrets)
    if listed or in_full or guidance.notes:
        parts = [_OPENING, *guidance.notes, "\n".join(listed), *in_full]
        guidance.files[INDEX] = secrets.scrub("\n\n".join(filter(None, parts)) + "\n")
    return guidance


def top_agents_file(found: GuidanceFiles, secrets: Secrets) -> str:
    """The text for `guidance/AGENTS.md`, where an operator's own prompts may send the model.

    An invisible break after each `@` keeps Claude Code from taking what follows for an import.
    """
    if not 0 < found.sizes.get("AGENTS.md", 0) <= LARGEST_FILE:
        return ""
    text = secrets.scrub(decoded(found.read(["AGENTS.md"])[0]))
    return text[:_LONGEST_TEXT].replace("@", f"@{BREAK}")


def _add_texts(
    guidance: Guidance, texts: list[Text], unread: int, secrets: Secrets
) -> tuple[list[str], list[str]]:
    """Return the index's lines about texts in files of their own, and the texts that it holds."""
    listed, in_full = list[str](), list[str]()
    room, room_in_index, left_out, cut = _ROOM_IN_ALL, _ROOM_IN_INDEX, unread, 0
    for number, text in enumerate(texts, 1):
        # We scrub before we cut, because half a secret would not be recognised.
        whole = secrets.scrub(text.body).strip()
        body = whole[:_LONGEST_TEXT] + _CUT if len(whole) > _LONGEST_TEXT else whole
        if number > _MOST_TEXTS or len(body) > room:
            left_out += 1
            continue
        room, cut = room - len(body), cut + (body != whole)
        about = f"{text.origin}, for {text.where or 'the whole repository'}"
        about = one_line(secrets.scrub(about), 400)
        if text.applies and len(body) <= room_in_index:
            room_in_index -= len(body)
            in_full.append(f"## From {about}\n\n{body}")
        else:
            name = f"guidance/{number}.txt"
            guidance.files[name] = f"From {about}\n\n{body}\n"
            when = "Read" if text.applies else "If it bears on your task, read"
            listed.append(f"- {when} `{name}`: {about}")
    if cut:
        guidance.notes.append(
            f"The model got only the first {_LONGEST_TEXT:,} characters of "
            f"{count(cut, 'guidance file')}."
        )
    if left_out:
        guidance.notes.append(
            f"The model did not get {count(left_out, 'guidance file')} over the size limit."
        )
    return listed, in_full


def _add_skills(guidance: Guidance, skills: Mapping[str, str], secrets: Secrets) -> list[str]:
    """Skills keep their paths, because their files refer to each other. Return the index lines."""
    listed = []
    for path, text in skills.items():
        name = path + ".txt" if re.search(r"(?i)/(agents|claude)\.md$", path) else path
        if Selection().takes(name, 0) and ".." not in name.split("/"):
            guidance.files[f"guidance/{name}"] = secrets.scrub(text)
            if path.endswith("/SKILL.md") or posixpath.dirname(path) + "/" == SKILLS:
                listed.append(f"- If it bears on your task, read the skill `guidance/{name}`")
    if skills and not 0 < len(listed) <= _MOST_SKILLS_LISTED:
        return [f"- Look for the skills that bear on your task under `guidance/{SKILLS}`"]
    return listed
