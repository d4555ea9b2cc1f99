"""Serves the site from the folder given, and prints its port. While `stall` exists there, no POST is answered."""

import sys
import time
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command
from django.core.servers import basehttp

from tests.admin_site import PASSWORD, USER

folder = Path(sys.argv[1])
parts = ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")
context = (
    "template.context_processors.request",
    "contrib.auth.context_processors.auth",
    "contrib.messages.context_processors.messages",
)
middleware = (
    "contrib.sessions.middleware.SessionMiddleware",
    "middleware.csrf.CsrfViewMiddleware",
    "contrib.auth.middleware.AuthenticationMiddleware",
    "contrib.messages.middleware.MessageMiddleware",
)
settings.configure(
    SECRET_KEY="for-a-test",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "site.db"}},
    INSTALLED_APPS=[*(f"django.contrib.{part}" for part in parts), "tests.admin_site"],
    MIDDLEWARE=[f"django.{name}" for name in middleware],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {"context_processors": [f"django.{name}" for name in context]},
        }
    ],
)
django.setup()
urlpatterns = []


def serve():
    from django.contrib import admin, auth
    from django.contrib.staticfiles.handlers import StaticFilesHandler
    from django.core.handlers.wsgi import WSGIHandler
    from django.urls import path

    call_command("migrate", run_syncdb=True, verbosity=0)
    auth.get_user_model().objects.create_superuser(USER, password=PASSWORD)
    urlpatterns.append(path("admin/", admin.site.urls))
    site = StaticFilesHandler(WSGIHandler())

    def application(environ, start_response):
        answer = site(environ, start_response)
        while environ["REQUEST_METHOD"] == "POST" and "/add/" in environ["PATH_INFO"] and (folder / "stall").exists():
            time.sleep(0.05)
        return answer

    basehttp.run("127.0.0.1", 0, application, threading=True, on_bind=lambda port: print(port, flush=True))


serve()
