"""A throwaway certificate authority."""

import ssl

from support.programs import run

_NEW = ("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")


class Authority:
    def __init__(self, folder, name):
        self._folder, self._name = folder, name
        self.cert, self._key = self._make("ca")

    def _make(self, role, *flags):
        cert, key = (self._folder / f"{self._name}-{role}.{ending}" for ending in ("crt", "key"))
        run(*_NEW, "-subj", f"/CN={self._name} {role}", "-out", cert, "-keyout", key, *flags)
        return cert, key

    def issue(self, role):
        """A certificate for loopback, and its key."""
        names = (
            "-addext",
            "subjectAltName=IP:127.0.0.1,DNS:localhost",
            "-addext",
            "basicConstraints=CA:FALSE",
        )
        return self._make(role, "-CA", self.cert, "-CAkey", self._key, *names)

    def context(self, *identity):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.cert)
        if identity:
            context.load_cert_chain(*identity)
        return context
