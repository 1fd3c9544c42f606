from smrt_diag.cli import main

main()
