"""Let a line that holds a credential be edited, and keep the credential out of the stored draft."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lib.base.secrets import REDACTED, Secrets, secret_span
from lib.base.text import printable, without_colour
from lib.editing.copy import Refusal
from lib.evidence.diff import FileDiff
from lib.git.commit import Commit
from lib.git.writing import FileEdit, Splice, spliced

_ADDS = "it adds something shaped like a credential"
_Span = tuple[int, int]


def around_credentials(
    edits: Sequence[FileEdit], start: Commit, secrets: Secrets
) -> list[FileEdit]:
    """Return the same changes, with each splice cut in two around a credential that stays."""
    return [_around(edit, start, secrets) if edit.splices else edit for edit in edits]


def check_credentials(
    files: Sequence[FileDiff], edits: Sequence[FileEdit], head: Commit, secrets: Secrets
) -> Iterator[Refusal]:
    """Refuse a new credential, and an old one that the text of `edits` would store."""
    removed = Counter(found for file in files for found in _found(_side(file, "-"), secrets))
    may_stay = removed.copy()
    refused = {edit.path for edit in edits if _holds_one(edit, head, secrets)}
    for file in files:
        found = Counter(_found(_side(file, "+"), secrets))
        if found - may_stay or _found(file.path, secrets):
            refused.add(file.path)
        may_stay -= found
    yield from (Refusal(_ADDS, path) for path in sorted(refused))
    # The model reads logs and diffs with this word in a credential's place, and may copy it.
    for file in files if removed else ():
        if _side(file, "+").count(REDACTED) > _side(file, "-").count(REDACTED):
            yield Refusal(f"it puts the word {REDACTED} in the place of a credential", file.path)


def _around(edit: FileEdit, start: Commit, secrets: Secrets) -> FileEdit:
    old = start.read(edit.source or edit.path) or b""
    if not (was_at := _spans(old, secrets)):
        return edit
    new, known = spliced(old, edit.splices), {old[a:b] for a, b in was_at}
    staying = [(a, b) for a, b in _spans(new, secrets) if new[a:b] in known]
    narrow = []
    for splice, (first, last) in zip(edit.splices, _places(edit), strict=True):
        at, done = splice.start, first
        for a, b in staying:
            if not (part := new[max(a, done) : min(b, last)]):
                continue
            # A password such as `postgres` may also stand earlier in its line, as a plain word.
            places = (max(c, at) for c, d in was_at if old[max(c, at) : min(d, splice.end)] == part)
            if (place := next(places, None)) is not None:
                narrow.append(Splice(at, place, new[done : max(a, done)].decode()))
                at, done = place + len(part), min(b, last)
        narrow.append(Splice(at, splice.end, new[done:last].decode()))
    return replace(edit, splices=[x for x in narrow if old[x.start : x.end] != x.text.encode()])


def _holds_one(edit: FileEdit, head: Commit, secrets: Secrets) -> bool:
    if any(secrets.scrub(splice.text) != splice.text for splice in edit.splices):
        return True
    spans = _spans(head.read(edit.path) or b"", secrets) if edit.splices else []
    return any(max(a, first) < min(b, last) for first, last in _places(edit) for a, b in spans)


def _places(edit: FileEdit) -> Iterator[_Span]:
    """Yield where the text of each splice stands in the new file."""
    shift = 0
    for start, end, text in edit.splices:
        size = len(text.encode())
        yield start + shift, start + shift + size
        shift += size - (end - start)


def _spans(data: bytes, secrets: Secrets) -> list[_Span]:
    """Return where each credential starts and ends, in bytes."""
    text = data.decode(errors="surrogateescape")
    spans = _text_spans(text, secrets)
    offsets, done, size = {}, 0, 0
    for index in sorted({index for span in spans for index in span}):
        size += len(text[done:index].encode(errors="surrogateescape"))
        offsets[index], done = size, index
    return [(offsets[start], offsets[end]) for start, end in spans]


def _text_spans(text: str, secrets: Secrets) -> list[_Span]:
    return sorted({*secrets.value_spans(text), *map(secret_span, secrets.shape_matches(text))})


def _found(text: str, secrets: Secrets) -> list[str]:
    """Return each credential, also one that a colour code hides from our patterns."""
    raw, plain = (
        Counter(form[start:end] for start, end in _text_spans(form, secrets))
        for form in (text, printable(without_colour(text)))
    )
    return list((raw | plain).elements())


def _side(file: FileDiff, sign: str) -> str:
    return "\n".join(line.text for line in file.lines() if line.sign == sign)
