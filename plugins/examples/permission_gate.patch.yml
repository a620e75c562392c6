- insert:
    - id: permission-gate
      name: ./permission_gate.py
      config: {frozen: ["*.lock", "*/migrations/*"], askAbout: [deploy]}
