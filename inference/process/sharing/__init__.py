"""One child process for all the replicas of a server.

The `broker` runs in the replicas' parent, and owns the children. A replica holds a `SharedChild`
in place of a `Child`. A child learns of each replica through `Clients`.
"""
