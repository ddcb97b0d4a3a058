from bucket_core.testing import SourceConformance


class TestTodoTxt(SourceConformance):
    def add(self, repo, title, criterion, depends_on):
        repo.configure(source="todotxt")
        before = repo.read("todo.txt") if (repo.path / "todo.txt").exists() else ""
        name, after = f"t{len(before.splitlines())}", "".join(f" after:{need}" for need in depends_on)
        repo.write("todo.txt", f"{before}{title} id:{name}{after} check:{criterion}\n")
        return name

    def break_source(self, repo):
        (repo.path / "todo.txt").unlink()
