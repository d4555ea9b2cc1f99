"""Longrein runs AI agents that nobody is watching."""

lazy from longrein.client import Client as Client
lazy from longrein.client.asynchronous import AsyncClient as AsyncClient
lazy from longrein.core import events as events
lazy from longrein.core.errors import Fault as Fault
lazy from longrein.core.errors import Problem as Problem
lazy from longrein.core.task import Task as Task
lazy from longrein.session.session import Session as Session
lazy from longrein.session.user_verb import verb as verb
lazy from longrein.session.verb import Result as Result
lazy from longrein.session.verb import Use as Use
lazy from longrein.session.verification.user_check import Candidate as Candidate
