"""Lock files of each format, in the shapes that their tools write.

Each function takes packages as `name version`, which a hash and then a host may follow.
"""

import json

HOST = "registry.example"


def _each(packages):
    for package in packages:
        name, version, *more = package.split()
        yield name, version, *more, *["aaaa", HOST][len(more) :]


def _tarball(name, version, host):
    return f"https://{host}/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"


def _npm_entry(name, version, digest, host):
    url = _tarball(name, version, host)
    return {"version": version, "resolved": url, "integrity": f"sha512-{digest}"}


def npm(*packages, folders=None):
    installed = {
        f"node_modules/p{place}/node_modules/{each[0]}": _npm_entry(*each)
        for place, each in enumerate(_each(packages))
    }
    folders = {"": {"name": "shop"}} | installed | (folders or {})
    return json.dumps({"lockfileVersion": 3, "packages": folders}, indent=2)


def npm_1(*packages):
    lock = {}
    for each in _each(packages):
        lock = {"dependencies": {each[0]: _npm_entry(*each) | lock}}
    return json.dumps({"lockfileVersion": 1} | lock)


def pnpm(*packages, key="{}@{}", number="'9.0'"):
    text = f"lockfileVersion: {number}\n\npackages:\n"
    for name, version, digest, host in _each(packages):
        url = "" if host == HOST else f", tarball: {_tarball(name, version, host)}"
        text += f"\n  '{key.format(name, version)}':\n"
        text += f"    resolution: {{integrity: sha512-{digest}{url}}}\n"
    return text


def pnpm_6(*packages):
    return pnpm(*packages, key="/{}@{}(@types/peer@1.0.0)", number="'6.0'")


def pnpm_5(*packages):
    return pnpm(*packages, key="/{}/{}_@types+peer@1.0.0", number="5.4")


def yarn(*packages):
    return "# yarn lockfile v1\n\n" + "".join(
        f'\n"{name}@^{version}", "{name}@*":\n  version "{version}"\n'
        f'  resolved "{_tarball(name, version, host)}#0123abc"\n  integrity sha512-{digest}\n'
        '  dependencies:\n    version "^9.0.0"\n'
        for name, version, digest, host in _each(packages)
    )


def berry(*packages, cache="10c0"):
    text = f"__metadata:\n  version: 8\n  cacheKey: {cache}\n"
    for name, version, digest, host in _each(packages):
        url = "" if host == HOST else f"::__archiveUrl=https%3A%2F%2F{host}%2Fa.tgz"
        text += f'\n"{name}@npm:^{version}":\n  version: {version}\n'
        text += f'  resolution: "{name}@npm:{version}{url}"\n  checksum: {cache}/{digest}\n'
    return text


def uv(*packages):
    return 'version = 1\nrequires-python = ">=3.11"\n' + "".join(
        f'\n[[package]]\nname = "{name}"\nversion = "{version}"\n'
        f'source = {{ registry = "https://{host}/simple" }}\nwheels = [\n'
        f'    {{ url = "https://{host}/{name}-{version}.whl", hash = "sha256:{digest}" }},\n]\n'
        for name, version, digest, host in _each(packages)
    )


def poetry(*packages):
    text = ""
    for name, version, digest, host in _each(packages):
        text += f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
        text += f'files = [{{file = "{name}-{version}.whl", hash = "sha256:{digest}"}}]\n'
        if host != HOST:
            text += f'[package.source]\ntype = "legacy"\nurl = "https://{host}/simple"\n'
    return text + '[metadata]\nlock-version = "2.1"\n'


def cargo(*packages):
    return "version = 4\n" + "".join(
        f'\n[[package]]\nname = "{name}"\nversion = "{version}"\n'
        f'source = "sparse+https://{host}/"\nchecksum = "{digest}"\n'
        for name, version, digest, host in _each(packages)
    )


def bundler(*packages):
    gems, sums = "", "CHECKSUMS\n"
    for name, version, digest, host in _each(packages):
        gems += f"GEM\n  remote: https://{host}/\n  specs:\n"
        for platform in ("", "-x86_64-linux"):
            gems += f"    {name} ({version}{platform})\n      other (= 9.0)\n"
            sums += f"  {name} ({version}{platform}) sha256={digest}\n"
    return f"{gems}\nDEPENDENCIES\n\n{sums}\nBUNDLED WITH\n   2.6.2\n"


def workflow(*uses):
    steps = "".join(f"      - uses: {each}\n" for each in uses)
    script = "      - run: |\n          uses: not/an-action@v1\n"
    return f"on: push\njobs:\n  test:\n    steps:\n{script}{steps}"
