"""A Django site that serves itself pages, and prints a dot for each. Usage: shop.py SECONDS"""

# mypy: disable-error-code=import
import os
import sys
import time
from typing import Any

import django
from django.conf import settings

settings.configure(
    SECRET_KEY="none",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
django.setup()

from django.contrib.auth.models import User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.http import HttpResponse  # noqa: E402
from django.template import Context, Template  # noqa: E402
from django.test import Client  # noqa: E402
from django.urls import path  # noqa: E402

PAGE = Template(
    """{% for user in users %}<a href="{% url 'users' user.id %}">{{ user.username|title }}</a>
    {{ user.date_joined|date:"j F Y" }}{% endfor %}"""
)


def show_users(request: Any, first: int) -> Any:
    return HttpResponse(PAGE.render(Context({"users": User.objects.filter(id__gte=first)[:10]})))


urlpatterns = [path("users/<int:first>", show_users, name="users")]

call_command("migrate", verbosity=0)
User.objects.bulk_create(User(username=f"user {number}") for number in range(50))
client = Client()
while time.process_time() < float(sys.argv[1]):
    client.get("/users/7")
    os.write(1, b".")
