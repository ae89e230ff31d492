# Simulation and analysis codes that announce their own fatal errors.
defaults: {category: code}
signatures:
  - id: fatal-banner
    pattern:
      - 'FOAM FATAL (?:IO )?ERROR'  # OpenFOAM
      - '^\s*Error in routine \w+ \( *-?\d+\)'  # Quantum ESPRESSO
      - '^ERROR(?: on proc \d+)?: .*\(\S+\.(?:cpp|h):\d+\)$'  # LAMMPS
      - '\bamrex::(?:Abort|Error)::'
      - '^\s*(?:\d+: *)?(?:ENDRUN:|MPP_ERROR: FATAL|FATAL from PE +\d+:)'  # CESM, FMS
      - '-+ FATAL CALLED -+'  # WRF
      - '^ \* \[ABORT\]'  # CP2K
      - 'I REFUSE TO CONTINUE WITH THIS SICK JOB|VERY BAD NEWS! internal error|ZBRENT: fatal error|Error EDDDAV: '  # VASP
      - '^\s*Error termination (?:via Lnk1e|request processed by link)'  # Gaussian
      - 'ORCA finished by error termination'
      - '^\s*EXECUTION OF GAMESS TERMINATED -ABNORMALLY-'
      - '^Abaqus(?:/\w+)? (?:Analysis )?exited with (?:an )?error'
      - '^-+ Processor \d+ Exiting: Called CmiAbort'  # Charm++
      - '^\*\*\* Fatal Exception \*\*\*|^-+ Begin Fatal Exception'  # Geant4, CMSSW
      - '^An error occurred in line <\d+> of file <'  # deal.II
      - '^#+ FATAL ERROR in '  # Athena++
      - '^An exception occurred while executing the following cell'  # Jupyter
    role: consequence
    kind: abort
    precedence: 44
    matches:
      - 'ERROR: Lost atoms: original 4000 current 3998 (src/thermo.cpp:481)'
      - '     Error in routine cdiaghg (161):'
      - ' Error termination via Lnk1e in /opt/g16/l502.exe at Mon Feb  3 10:11:12 2025.'

  - id: gromacs-fatal
    pattern: '^(?:Fatal error|Inconsistency in user input|Feature not implemented):$'
    near: '^Program:? +(?:gmx|mdrun|grompp)'
    role: consequence
    kind: abort
    precedence: 44
    matches: "Program:     gmx mdrun, version 2023\n\nFatal error:"

  - id: science-input-wrong
    pattern:
      - '^(?:Error in user input|File input/output error):$'
      - '\bA USER ERROR has occurred: '
      - 'EXITING (?:because of|:) (?:FATAL|fatal) (?:INPUT|input|PARAMETER)'
      - '^ERROR(?: on proc \d+)?: (?:Cannot open|Unrecognized \w+ style|Unknown command|Illegal \S+ command)'
      - '^\s*cannot find file "'
      - '^\s*Unit +\d+ Error on OPEN: '
      - '^\[E::\w+\] (?:[Ff]ail(?:ed)? to (?:open|locate)|[Cc]ould not (?:open|load))'
      - 'does not exist or is not a Bowtie 2 index|Could not locate a Bowtie index'
      - '^BLAST Database error: No alias or index file found'
      - 'No INCAR found, STOPPING|ERROR: (?:the following files does not exist|number of potentials on File POTCAR)'
      - 'does not contain necessary file '
      - '^There is no domain decomposition for \d+ ranks'
    category: config
    kind: input
    precedence: 49
    scope: tooling
    matches:
      - 'ERROR: Cannot open input script in.melt: No such file or directory (src/lammps.cpp:520)'
      - '[E::hts_open_format] Failed to open file "reads.bam" : No such file or directory'

  - id: did-not-converge
    pattern:
      - 'convergence NOT achieved after +\d+ iterations: stopping'
      - 'Convergence failure -- run terminated'
      - '\bSCF (?:NOT CONVERGED AFTER|failed to converge)'
      - 'Particle coordinate is (?:nan|NaN)'
      - 'Atoms moving too fast; simulation has become unstable'
      - 'Too many LINCS warnings'
    kind: numerics
    precedence: 50
    matches: '     convergence NOT achieved after 100 iterations: stopping'
