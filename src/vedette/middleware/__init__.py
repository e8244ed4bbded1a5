"""Lets a Python web application log or refuse requests that carry an injection.

>>> application = WsgiGuard(application)  # doctest: +SKIP
>>> app = AsgiGuard(app, refuse=True)  # doctest: +SKIP
"""

from vedette.middleware.asgi import AsgiGuard
from vedette.middleware.inspection import Injection
from vedette.middleware.wsgi import WsgiGuard

__all__ = ["AsgiGuard", "Injection", "WsgiGuard"]
