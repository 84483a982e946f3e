# SPDX-License-Identifier: GPL-2.0-only
"""Unpacks all that an export says, also where it is compressed or encoded, and packs archives."""

import base64
import io
import re
import tarfile
import zlib


def export_formats(host):
    """Those that `blip export --help` lists."""
    listing = re.search(r"--format FORMAT  (.*?)\n  -", host.blip("export", "--help").stdout, re.S)
    return re.findall(r"^ *(\w+): ", listing[1], re.M)


def decoded(data):
    """`data`, followed by what is in it as gzip, zlib or base64, at any depth."""
    layers = [data]
    for bits in (zlib.MAX_WBITS | 32, -zlib.MAX_WBITS):
        try:
            layers.append(decoded(zlib.decompress(data, bits)))
        except zlib.error:
            pass
    for text in re.findall(rb"[A-Za-z0-9+/]{64,}", data):
        layers.append(decoded(base64.b64decode(text[:len(text) - (len(text) % 4 == 1)] + b"==")))
    return b"\n".join(layers)


def exported(host, form, *args, **options):
    """The decoded export, and blip's messages."""
    result = host.blip("export", "--format", form, *args, **options)
    return decoded(result.data), result.stderr


def tar_of(members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name, contents in members:
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            tar.addfile(member, io.BytesIO(contents))
    return data.getvalue()
