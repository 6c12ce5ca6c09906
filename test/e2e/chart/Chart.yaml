apiVersion: v2
name: greeter
description: A StatefulSet behind a NetworkPolicy, with a hook at every point of a release's life.
version: 1.0.0
