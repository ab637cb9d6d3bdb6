from dredist.cli.app import main


def run(capsys, *arguments):
    """The command's exit code, and what it printed."""
    try:
        main([str(each) for each in arguments])
        code = 0
    except SystemExit as stop:
        code = stop.code
    return code, capsys.readouterr().out
