from natgrad_cli.main import app

app(prog_name="natgrad")
