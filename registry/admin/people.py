"""Django's users and groups, registered again so that they match the other pages."""

from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Group, User
from unfold import forms
from unfold.admin import ModelAdmin

admin.site.unregister([User, Group])


@admin.register(User)
class UsersAdmin(auth.UserAdmin, ModelAdmin):
    form = forms.UserChangeForm
    add_form = forms.UserCreationForm
    change_password_form = forms.AdminPasswordChangeForm


@admin.register(Group)
class GroupsAdmin(auth.GroupAdmin, ModelAdmin):
    pass
