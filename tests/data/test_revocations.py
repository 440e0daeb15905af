from registry.services.keys import create_key, revoke_key
from registry.snapshots import build_snapshot
from tests.data.states import back_up, restore


def test_a_restore_brings_back_the_revocations_of_its_time(transactional_db, tmp_path):
    early, late = (create_key(name=name, scopes=["read"], by="t")[0] for name in ("early", "late"))
    revoke_key(early, by="t")
    path = back_up(tmp_path / "backup")
    revoke_key(late, by="t")
    restore(path)
    snapshot = build_snapshot()
    assert (snapshot.revoked, set(snapshot.keys)) == ({early.digest}, {late.digest})
