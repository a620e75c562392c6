# turngate run --profile headless --patch plugins/examples/hooks.patch.yml "echo something"
- {id: model, config: {default: mock/tour}}
- insert:
    - {id: echo, name: ./echo.py}
    - {id: tour, name: ./tour.py}
