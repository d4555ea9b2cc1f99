from django.contrib import admin
from django.db import models


class Order(models.Model):
    item = models.CharField(max_length=80)
    speed = models.CharField(max_length=10, choices=[("post", "By post"), ("courier", "By courier")])
    # It makes the form a multipart one.
    receipt = models.FileField(blank=True)

    def __str__(self):
        return self.item


admin.site.register(Order)
