"""Tell code from tests, prose, data, pictures, and pointers to files that are stored elsewhere."""

import re
from enum import IntEnum

_MEDIA = re.compile(
    r"\.(a?png|jpe?g|jfif|jxl|gif|webp|avif|hei[cf]|bmp|tiff?|ico|icns|cur|psd|xcf|tga|dds|exr|hdr"
    r"|[ot]tf|ttc|woff2?|eot"
    r"|mp[34]|wav|flac|og[agv]|opus|aac|aiff?|m4[av]|midi?|wm[av]|webm|mov|avi|mkv|mpe?g)\Z"
)
_STARTS_OF_PROGRAMS = (b"#!", b"\x7fELF", b"MZ", b"\xff\xfe", b"\xfe\xff")  # the last two: UTF-16
_LONGEST_POINTER = 1024
_POINTER = re.compile(
    rb"\s*version https?://(git-lfs\.github\.com|hawser\.github\.com|git-media\.io)/\S+\s"
    rb".*^oid \w+:"
    # git-annex commits a link into its own folder or, for an unlocked file, a line of text.
    rb"|(\.\./)*\.git/annex/objects/|/annex/objects/",
    re.DOTALL | re.MULTILINE,
)

# These are searched for in the path in lower case, with a slash before it.
_FIXTURE = re.compile(
    r"/_*(fixtures?|snapshots?|test[-_]?data|cassettes|goldens?|baselines|locales?)_*/"
    r"|\.(snap|ambr|golden)\Z"
)
_TEST = re.compile(
    r"/_*(tests?|specs?|e2e|mocks|cypress|[^/]*[-_.]tests)_*/"
    r"|/(test_[^/]*|tests?\.\w+|conftest\.py)\Z|[-_.](tests?|spec|cy)\.\w+\Z|\.(bats|feature)\Z"
)
_TEST_CLASS = re.compile(r"[a-z0-9](Tests?|Spec|IT)\.(java|kt|scala|groovy|cs|swift|php)\Z")
_CONFIGURATION = re.compile(
    r"/(\.[^/]+|deploy(ments?)?|infra|k8s|kubernetes|helm|charts|terraform|migrations?|config)"
    r"/.*\.(json[c5]?|xml)\Z"
    r"|/(\.[^/]*|package|composer|deno|app|angular|nx|turbo|vercel|firebase|renovate|vcpkg|cdk"
    r"|wrangler|pom|build|web|[^/]*(config|settings|manifest|policy|schema|\.tf)[^/]*)"
    r"\.(json[c5]?|xml)\Z"
    r"|/([^/]*(requirements|constraints)[^/]*|requirements/[^/]*|cmakelists|conanfile)\.txt\Z"
)
_DATA = re.compile(r"\.(json[cl5]?|ndjson|geojson|[ct]sv|xml|svg|log|dat|har|pot?|xlf|xliff)\Z")
_PROSE = re.compile(
    r"\.(mdx?|markdown|rst|adoc|txt|org|tex)\Z"
    r"|/(readme|licen[cs]e|copying|notice|authors|changelog|changes|news)\Z"
)


class Role(IntEnum):
    """What a file is for, in the order in which a reviewer reads."""

    CODE = 0
    TEST = 1
    PROSE = 2
    DATA = 3


def role_of(path: str) -> Role:
    """Configuration, migrations and manifests count as code, and so does what we do not know."""
    name = f"/{path.lower()}"
    if name.startswith(("/.github/workflows/", "/.github/actions/")):
        return Role.CODE  # even a workflow that is called test.yml
    is_configuration = _CONFIGURATION.search(name)
    if _FIXTURE.search(name) or (_DATA.search(name) and not is_configuration):
        return Role.DATA
    is_prose = _PROSE.search(name) and not is_configuration
    if _TEST.search(name) or _TEST_CLASS.search(path):
        return Role.DATA if is_prose else Role.TEST
    return Role.PROSE if is_prose else Role.CODE


def is_media(path: str, content: bytes) -> bool:
    """Whether a binary file is a picture, a font, a sound or a video."""
    return bool(_MEDIA.search(path.lower())) and not content.startswith(_STARTS_OF_PROGRAMS)


def is_pointer(content: bytes) -> bool:
    """Whether this is what Git LFS or git-annex commits in place of a file."""
    return len(content) <= _LONGEST_POINTER and bool(_POINTER.match(content))
