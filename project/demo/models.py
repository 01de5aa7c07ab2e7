from django.db import models


class Mail(models.Model):
    to = models.TextField()
    subject = models.TextField()
    text = models.TextField()
    html = models.TextField()
    sent_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return self.subject
